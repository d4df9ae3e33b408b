//! Named fields.

use perilune_bytecode::{Const, Reg, Src, StrConst};

use super::choice::Choice;
use super::guards::{Proof, Test};
use super::instructions::Holder;
use super::memory::at;
use super::sinking::{MAX_PLACES, SunkTable};
use super::values::{Spot, Val};
use super::{Builder, Built, Stop};
use crate::ir::{Alias, Aliases, Cond, IntOp, Value, Width};
use crate::kinds::NIL_TAG;
use crate::layout::{VALUE_BYTES, closure, table};
use crate::{Cases, Event, Field, Guess, Home, Inherited, Kind, Kinds, Reason};

/// What looking a name up may change: it gives tables classes.
pub fn lookup_writes() -> Aliases {
    Aliases::from(Alias::CLASSES) | Alias::STATUS
}

#[derive(Clone, Copy)]
struct Name {
    string: Value,
    alias: Alias,
}

fn own_slot(field: &Field) -> Option<u16> {
    match field.home {
        Home::Slot(slot) | Home::TypedSlot(slot) | Home::NewSlot { slot, .. } => Some(slot),
        Home::Inherited(_) | Home::Entry(_) => None,
    }
}

fn slot_offset(field: &Field) -> u64 {
    u64::from(own_slot(field).unwrap_or(0)) * VALUE_BYTES as u64
}

impl Builder<'_, '_> {
    fn name(&mut self, key: StrConst) -> Name {
        let address = self.function().constants[key.0 as usize].bits;
        let count = self.batch.names.len();
        let number = *self.batch.names.entry(address).or_insert(count);
        let first = usize::from(Alias::FIRST_NAME);
        Name {
            string: self.address(address),
            alias: Alias((first + number % (Alias::COUNT - first)) as u8),
        }
    }

    /// The cases of the site, with a helper for all if it has no guess.
    fn field_cases(&self) -> Cases {
        match self.site().guess {
            Guess::None => Cases::UNUSUAL,
            _ => Cases(self.site().seen.cases.0 | Cases::USUAL.0),
        }
    }

    pub fn get_field(&mut self, dst: Reg, holder: Holder, key: StrConst, is_method: bool) -> Built {
        let (object, name) = (self.holder(holder), self.name(key));
        if let Guess::Metamethod(method) = self.site().guess {
            let key = self.source(Src::Const(Const(key.0))).value;
            return match is_method {
                true => Err(Stop::HandOver),
                false => self.call_index(method, &[object.value, key], Some(dst)),
            };
        }
        let deliver = |this: &mut Self, object, value| {
            if is_method {
                this.set(Reg(dst.0 + 1), object);
            }
            this.produce(dst, value)
        };
        self.in_ways(
            self.field_cases(),
            |this| {
                let value = match &this.site().guess {
                    Guess::Fields(fields) => this.read_field(object.value, name, fields)?,
                    &Guess::OfType(kind, found) => {
                        this.read_of_type(object.value, name, kind, found)?
                    }
                    Guess::Lanes(lanes, lacking) => {
                        if let Some((kind, found)) = *lacking {
                            this.require_type_class(object.value, kind, found)?;
                        }
                        this.read_lanes(object, lanes)?
                    }
                    _ => return Err(Stop::Unsuited),
                };
                deliver(this, object.value, value)
            },
            |this| {
                let object = this.holder(holder).value;
                let [bits, tag] = this.halves(object);
                let helper = this.runtime.helpers.get_name;
                let value =
                    this.call_for_value(helper, &[bits, tag, name.string], lookup_writes())?;
                this.owe_for_helper();
                deliver(this, object, value)
            },
        )
    }

    /// Guards that a value which is no table has the kind, and that its class is as it was.
    fn require_type_class(&mut self, object: Val, kind: Kind, found: Inherited) -> Built<Proof> {
        let payload = self.payload(object, kind)?;
        let class = match kind {
            Kind::Userdata => at(
                payload,
                self.runtime.class.of_userdata,
                Width::U32,
                Alias::METATABLES,
            ),
            _ => {
                let offset = self.runtime.state.type_classes[kind as usize];
                self.in_state(offset, Width::U32, Alias::FIXED)
            }
        };
        self.expect(class, found.class, Reason::Shape)?;
        let (class, stamp) = (self.int(found.class), self.address(found.stamp));
        self.require_stamp(class, stamp)
    }

    fn read_of_type(
        &mut self,
        object: Val,
        name: Name,
        kind: Kind,
        found: Inherited,
    ) -> Built<Val> {
        let proof = self.require_type_class(object, kind, found)?;
        let address = self.address(found.address.ok_or(Stop::Unsuited)?);
        let spot = Spot::new(self.checked(address, proof), 0, name.alias);
        let value = self.load_value(spot, self.site().seen.result);
        match value {
            Val::Typed(Kind::NativeClosure, function) => {
                let is_getter = at(function, closure::IS_GETTER, Width::U8, Alias::FIXED);
                self.expect(is_getter, 0, Reason::Type)?;
            }
            _ => {
                let may_be_getter = self.has_kind(value, Kind::NativeClosure);
                self.guard(may_be_getter.not(), Reason::Type)?;
                self.require_value(value)?;
            }
        }
        Ok(value)
    }

    /// Guards that a table is one of the cases that it can be, and gives those.
    fn choose_field(
        &mut self,
        table: Value,
        fields: &[Field],
        by_class: bool,
    ) -> Built<(Choice, Vec<Field>)> {
        let layout = self.known_content(Self::layout_of(table));
        let class = self
            .known_content(Self::class_of(table))
            .filter(|_| by_class);
        let mut fields = fields.to_vec();
        fields.retain(|it| {
            layout.is_none_or(|id| id == it.layout) && class.is_none_or(|id| id == it.class)
        });
        let key = |field: &Field| (field.layout, by_class.then_some(field.class));
        fields.sort_by_key(key);
        fields.dedup_by_key(|field| key(field));
        let choice = self.choose(table, &fields.iter().map(key).collect::<Vec<_>>())?;
        Ok((choice, fields))
    }

    fn slots_of(&mut self, table: Value, proof: Proof) -> Value {
        let slots = self.load(at(table, table::SLOTS, Width::I64, Alias::LAYOUTS));
        self.checked(slots, proof)
    }

    fn slot_spot(&mut self, table: Value, name: Name, choice: &Choice, fields: &[Field]) -> Spot {
        let slots = self.slots_of(table, choice.proof);
        let offset = self.column(choice, fields.iter().map(slot_offset));
        Spot::new(self.on_ints(IntOp::Add, slots, offset), 0, name.alias)
    }

    /// Where the entry at a position has its value, behind a guard that its key is the string.
    pub fn entry_spot(
        &mut self,
        table: Value,
        position: Value,
        string: Value,
        alias: Alias,
    ) -> Built<Spot> {
        let entry = self.entry_at(table, position)?;
        let key = Spot::new(entry, 0, Alias::LISTS);
        let bits = self.load(key.bits());
        self.guard(Test(Cond::Eq, bits, string), Reason::Shape)?;
        self.expect(key.tag(), Kind::Str.tag().unwrap_or(0), Reason::Shape)?;
        Ok(Spot::new(entry, VALUE_BYTES, alias))
    }

    pub fn hash_part(&mut self, table: Value) -> Built<Value> {
        let hash = self.load(Self::hash_of(table));
        let proof = self.require(hash, Cond::Ne, 0, Reason::Shape)?;
        Ok(self.checked(hash, proof))
    }

    pub fn entry_at(&mut self, table: Value, position: Value) -> Built<Value> {
        let hash = self.hash_part(table)?;
        let field = |offset| at(hash, offset, Width::I64, Alias::LISTS);
        let length = self.load(field(self.runtime.hash.length));
        let proof = self.guard(Test(Cond::Below, position, length), Reason::Range)?;
        let entries = self.load(field(self.runtime.hash.entries));
        let entries = self.checked(entries, proof);
        Ok(self.on_ints(
            IntOp::Index(table::ENTRY_BYTES.ilog2() as u8),
            entries,
            position,
        ))
    }

    fn read_field(&mut self, object: Val, name: Name, fields: &[Field]) -> Built<Val> {
        if let Val::Sunk(id) = object
            && let Some(value) = self.read_sunk(&self.sunk(id).clone(), name, fields)?
        {
            return Ok(value);
        }
        let (table, seen) = (self.payload(object, Kind::Table)?, self.site().seen.result);
        if let [
            Field {
                home: Home::Entry(position),
                ..
            },
        ] = *fields
        {
            let position = self.int(position);
            let spot = self.entry_spot(table, position, name.string, name.alias)?;
            let value = self.load_value(spot, seen);
            return self.require_value(value).map(|()| value);
        }
        let may_be_nil = seen.has(Kind::Nil);
        let by_class = may_be_nil || fields.iter().any(|field| own_slot(field).is_none());
        let (choice, fields) = self.choose_field(table, fields, by_class)?;
        let is_own = |field: &Field| own_slot(field).is_some();
        let owned = self.column(
            &choice,
            fields.iter().map(|it| if is_own(it) { !0 } else { 0 }),
        );
        match self.graph.constant(owned) {
            Some(0) => drop(self.expect(Self::hash_of(table), 0, Reason::Shape)?),
            Some(_) => {}
            None => {
                let (hash, inherits) = (
                    self.load(Self::hash_of(table)),
                    self.with_int(IntOp::Xor, owned, -1),
                );
                self.guard(Test(Cond::Disjoint, hash, inherits), Reason::Shape)?;
            }
        }
        let counts_on_class =
            |it: &Field| it.class != 0 && (!is_own(it) || may_be_nil && it.is_nil_final);
        let mut stamped = None;
        if fields.iter().any(counts_on_class) {
            let class = self.column(&choice, fields.iter().map(|it| it.class.into()));
            let stamp = self.column(&choice, fields.iter().map(|it| it.stamp));
            stamped = self.require_stamp(class, stamp)?;
        }
        let is_absent = |field: &Field| field.home == Home::Inherited(None);
        if fields.iter().all(is_absent) {
            return Ok(self.nil());
        }
        let offsets = fields.iter().map(|field| match field.home {
            Home::Inherited(address) => address.unwrap_or(0),
            _ => slot_offset(field),
        });
        let mut offset = self.column(&choice, offsets);
        if !fields.iter().all(is_own) {
            offset = self.checked(offset, stamped);
        }
        let mut start = self.slots_of(table, choice.proof);
        start = self.on_ints(IntOp::And, start, owned);
        if fields.iter().any(is_absent) {
            let absent = self.column(&choice, fields.iter().map(|it| is_absent(it).into()));
            let (is_absent, nil) = (
                self.test(absent, Cond::Ne, 0),
                self.data(&[0, NIL_TAG as u64]),
            );
            start = self.select(is_absent, nil, start);
        }
        let spot = Spot::new(self.on_ints(IntOp::Add, start, offset), 0, name.alias);
        let value = self.load_value(spot, seen);

        let is_final = |it: &Field| is_absent(it) || may_be_nil && is_own(it) && it.is_nil_final;
        let is_final = self.column(&choice, fields.iter().map(|it| is_final(it).into()));
        if self.graph.constant(is_final) == Some(0) {
            self.require_value(value)?;
        } else {
            let (is_nil, one) = (self.has_kind(value, Kind::Nil), self.int(1));
            let is_right = self.select(is_nil, is_final, one);
            self.require(is_right, Cond::Ne, 0, Reason::Shape)?;
        }
        Ok(value)
    }

    fn read_sunk(&mut self, table: &SunkTable, name: Name, fields: &[Field]) -> Built<Option<Val>> {
        self.read_tables.insert(table.id);
        let mut alike = fields
            .iter()
            .filter(|field| field.layout == table.shape.layout);
        if let Some(slot) = alike.clone().find_map(own_slot) {
            let value = table.values[usize::from(slot)];
            if table.class != 0 && value.kinds() == Kind::Nil.into() {
                return Ok(None);
            } else if table.class != 0 {
                self.require_value(value)?;
            }
            return Ok(Some(value));
        }
        let Some(&Field {
            stamp,
            home: Home::Inherited(address),
            ..
        }) = alike.find(|field| field.class == table.class)
        else {
            return Ok(None);
        };
        let (class, stamp) = (self.int(table.class), self.address(stamp));
        let proof = self.require_stamp(class, stamp)?;
        let Some(address) = address else {
            return Ok(Some(self.nil()));
        };
        let address = self.address(address);
        let spot = Spot::new(self.checked(address, proof), 0, name.alias);
        let value = self.load_value(spot, self.site().seen.result);
        self.require_value(value).map(|()| Some(value))
    }

    pub fn set_field(&mut self, holder: Holder, key: StrConst, src: Src) -> Built {
        let (object, value, name) = (
            self.holder(holder).value,
            self.source(src).value,
            self.name(key),
        );
        if let Guess::Metamethod(method) = self.site().guess {
            let key = self.source(Src::Const(Const(key.0))).value;
            return self.call_index(method, &[object, key, value], None);
        }
        self.in_ways(
            self.field_cases(),
            |this| match &this.site().guess {
                Guess::Fields(fields) => this.write_field(object, name, value, fields),
                _ => Err(Stop::Unsuited),
            },
            |this| {
                let (object, value) = (this.holder(holder).value, this.source(src).value);
                let (table, [bits, tag]) = (this.payload(object, Kind::Table)?, this.halves(value));
                let helper = this.runtime.helpers.set_name;
                this.call_to_do(helper, &[table, name.string, bits, tag], Aliases::HEAP)?;
                this.owe_for_helper();
                this.next()
            },
        )
    }

    fn write_field(&mut self, object: Val, name: Name, value: Val, fields: &[Field]) -> Built {
        if let Some(table) = self.sunk_to_hold(object, value)
            && let Some(field) = fields
                .iter()
                .find(|field| field.layout == table.shape.layout)
            && self.write_sunk(&table, field.home, value)?
        {
            return self.next();
        }
        let (table, value) = (self.payload(object, Kind::Table)?, self.made(value));
        if let [
            Field {
                home: Home::Entry(position),
                ..
            },
        ] = *fields
        {
            let position = self.int(position);
            let spot = self.entry_spot(table, position, name.string, name.alias)?;
            return self.replace_entry(table, spot, value, Alias::ENTRIES.into());
        }
        let (choice, fields) = self.choose_field(table, fields, false)?;
        let is_new = |field: &Field| matches!(field.home, Home::NewSlot { .. });
        let adds = self.column(&choice, fields.iter().map(|it| is_new(it).into()));
        let adds = self.test(adds, Cond::Ne, 0);
        self.when(adds, |this| {
            this.add_slot(table, name, value, &choice, &fields)
        })?;

        let spot = self.slot_spot(table, name, &choice, &fields);
        let old = self.site().seen.result;
        let is_like = if fields
            .iter()
            .any(|field| matches!(field.home, Home::TypedSlot(_)))
        {
            self.require_declared_type(spot, value)?
        } else if old == value.kinds() && self.expect_like(spot, value)? {
            true
        } else {
            match old.has(Kind::Nil) {
                true => self.require_free_keys(table)?,
                false => self.expect_present(spot)?,
            }
            false
        };
        self.assign(table, spot, value, is_like, Aliases::NONE);
        self.next()
    }

    /// Guards that a value passes for a declared field because it is like the old one. Says whether
    /// they have the same tag.
    fn require_declared_type(&mut self, spot: Spot, value: Val) -> Built<bool> {
        if value.kinds().is_within(Kinds::BOOLEANS) {
            let old = self.load(spot.tag());
            let offset = self.with_int(IntOp::Sub, old, Kind::True.tag().unwrap_or(0));
            return self
                .require(offset, Cond::Below, 2, Reason::Type)
                .map(|_| false);
        }
        let is_container =
            value
                .kinds()
                .meets(Kinds::of(&[Kind::Table, Kind::Array, Kind::Userdata]));
        match !is_container && self.expect_like(spot, value)? {
            true => Ok(true),
            false => Err(Stop::Unsuited),
        }
    }

    /// Guards that a table can gain a key with no metamethod to call and no cache to tell.
    fn require_free_keys(&mut self, table: Value) -> Built {
        self.require_flags_clear(table, table::OWN_CLASS)?;
        self.require_lacks(table, Event::NewIndex)
    }

    /// Gives an entry that has a value another.
    pub fn replace_entry(
        &mut self,
        table: Value,
        spot: Spot,
        value: Val,
        others: Aliases,
    ) -> Built {
        self.require_value(value)?;
        self.require_flags_clear(table, table::OWN_CLASS | table::INSTANCE | table::READ_ONLY)?;
        self.expect_present(spot)?;
        self.assign(table, spot, value, false, others);
        self.next()
    }

    fn add_slot(
        &mut self,
        table: Value,
        name: Name,
        value: Val,
        choice: &Choice,
        fields: &[Field],
    ) -> Built {
        let [to, steps] = [0, 1].map(|part| {
            let words = fields.iter().map(|field| match field.home {
                Home::NewSlot { to, steps, .. } => [to.into(), steps.into()][part],
                _ => 0,
            });
            self.column(choice, words)
        });
        self.require_value(value)?;
        self.expect(Self::hash_of(table), 0, Reason::Shape)?;
        self.require_free_keys(table)?;
        let slot = self.column(
            choice,
            fields.iter().map(|it| own_slot(it).unwrap_or(0).into()),
        );
        let capacity = self.load(at(table, table::SLOT_CAPACITY, Width::U16, Alias::LAYOUTS));
        self.guard(Test(Cond::Below, slot, capacity), Reason::Declined)?;
        let spot = self.slot_spot(table, name, choice, fields);
        // The unit keeps the new layout alive, so the collector needs to hear only of the value.
        self.assign(table, spot, value, false, Aliases::NONE);
        self.store(Self::layout_of(table), to);
        self.note_content(Self::layout_of(table), to, None);
        self.owe(steps);
        self.next()
    }

    /// Says whether it could.
    fn write_sunk(&mut self, table: &SunkTable, home: Home, value: Val) -> Built<bool> {
        let (class, places) = (
            self.int(table.class),
            usize::from(table.shape.slots + table.shape.room),
        );
        let slot = match home {
            Home::Slot(slot) => {
                if table.values[usize::from(slot)].kinds().has(Kind::Nil) {
                    self.require_class_lacks(class, Event::NewIndex)?;
                }
                slot
            }
            Home::NewSlot { slot, to, steps }
                if slot < table.shape.slots.into() || places < MAX_PLACES =>
            {
                self.require_value(value)?;
                self.require_class_lacks(class, Event::NewIndex)?;
                self.owe_steps(steps.into());
                let changed = self.change_sunk(table.id);
                if slot == changed.shape.slots.into() {
                    changed.shape.slots += 1;
                    changed.values.insert(slot.into(), value);
                }
                changed.shape.layout = to;
                slot
            }
            _ => return Ok(false),
        };
        let value = self.resolved(value);
        self.change_sunk(table.id).values[usize::from(slot)] = value;
        Ok(true)
    }

    pub fn init_slot(&mut self, table: Reg, slot: u16, src: Src) -> Built {
        let (object, value) = (self.register(table).value, self.source(src).value);
        if let Some(table) = self
            .sunk_to_hold(object, value)
            .filter(|it| slot < it.shape.slots.into())
        {
            self.change_sunk(table.id).values[usize::from(slot)] = value;
            return self.next();
        }
        let table = self.payload(object, Kind::Table)?;
        self.require_flags_clear(table, table::OWN_CLASS | table::INSTANCE | table::READ_ONLY)?;
        let capacity = at(table, table::SLOT_CAPACITY, Width::U16, Alias::LAYOUTS);
        let proof = self.require_of(capacity, Cond::Above, slot, Reason::Shape)?;
        let offset = i32::from(slot) * VALUE_BYTES;
        let spot = Spot::new(self.slots_of(table, proof), offset, Alias::VOLATILE);
        self.assign(table, spot, value, false, Aliases::NAMES);
        self.next()
    }
}

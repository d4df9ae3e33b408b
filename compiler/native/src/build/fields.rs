//! Storing named fields, and what reading them shares with that.

use perilune_bytecode::{Const, Reg, Src, StrConst};

use super::choice::Choice;
use super::guards::{Proof, Test};
use super::instructions::Holder;
use super::memory::at;
use super::sinking::{MAX_PLACES, SunkTable};
use super::values::{Spot, Val};
use super::{Builder, Built, Stop};
use crate::ir::{Alias, Aliases, Cond, IntOp, Value, Width};
use crate::layout::{VALUE_BYTES, table};
use crate::{Cases, Event, Guess, Kind, Kinds, Reason, Store, StoreKind};

/// What looking a name up may change: it gives tables classes.
pub fn lookup_writes() -> Aliases {
    Aliases::from(Alias::CLASSES) | Alias::STATUS
}

#[derive(Clone, Copy)]
pub struct Name {
    pub string: Value,
    pub alias: Alias,
}

impl Builder<'_, '_> {
    pub fn name(&mut self, key: StrConst) -> Name {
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
    pub fn field_cases(&self) -> Cases {
        match self.site().guess {
            Guess::None => Cases::UNUSUAL,
            _ => Cases(self.site().seen.cases.0 | Cases::USUAL.0),
        }
    }

    pub fn slots_of(&mut self, table: Value, proof: Proof) -> Value {
        let slots = self.load(at(table, table::SLOTS, Width::I64, Alias::LAYOUTS));
        self.checked(slots, proof)
    }

    /// The slot of the case at hand, given that of each.
    pub fn slot_spot(
        &mut self,
        table: Value,
        alias: Alias,
        choice: &Choice,
        slots: impl Iterator<Item = u16>,
    ) -> Spot {
        let start = self.slots_of(table, choice.proof);
        let offset = self.column(
            choice,
            slots.map(|slot| u64::from(slot) * VALUE_BYTES as u64),
        );
        Spot::new(self.on_ints(IntOp::Add, start, offset), 0, alias)
    }

    /// Where the entry at a position has its value, behind a guard that its key is the string.
    pub fn entry_spot(
        &mut self,
        table: Value,
        position: Value,
        string: Value,
        alias: Alias,
    ) -> Built<Spot> {
        self.keyed_spot(table, position, (Kind::Str, string), alias)
    }

    /// The same for a key of any kind that has a tag.
    pub fn keyed_spot(
        &mut self,
        table: Value,
        position: Value,
        (kind, payload): (Kind, Value),
        alias: Alias,
    ) -> Built<Spot> {
        let entry = self.entry_at(table, position)?;
        let key = Spot::new(entry, 0, Alias::LISTS);
        let bits = self.load(key.bits());
        self.guard(Test(Cond::Eq, bits, payload), Reason::Shape)?;
        self.expect(key.tag(), kind.tag().unwrap_or(0), Reason::Shape)?;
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
                Guess::Stores(stores) => this.write_field(object, name, value, stores),
                &Guess::Entry(position) => {
                    let (table, value, position) = (
                        this.payload(object, Kind::Table)?,
                        this.made(value),
                        this.int(position),
                    );
                    let spot = this.entry_spot(table, position, name.string, name.alias)?;
                    this.replace_entry(table, spot, value, Alias::ENTRIES.into())
                }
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

    fn write_field(&mut self, object: Val, name: Name, value: Val, stores: &[Store]) -> Built {
        if let Some(table) = self.sunk_to_hold(object, value)
            && let Some(&store) = stores.iter().find(|it| it.layout == table.shape.layout)
            && self.write_sunk(&table, store, value)?
        {
            return self.next();
        }
        let (table, value) = (self.payload(object, Kind::Table)?, self.made(value));
        let (choice, stores) = self.choose_at(Self::layout_of(table), stores, |it| it.layout)?;
        let is_new = |store: &Store| matches!(store.kind, StoreKind::New { .. });
        let adds = self.column(&choice, stores.iter().map(|it| is_new(it).into()));
        let adds = self.test(adds, Cond::Ne, 0);
        self.when(adds, |this| {
            this.add_slot(table, name, value, &choice, &stores)
        })?;

        let spot = self.slot_spot(table, name.alias, &choice, stores.iter().map(|it| it.slot));
        let old = self.site().seen.result;
        let is_like = if stores.iter().any(|it| it.kind == StoreKind::Typed) {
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
        stores: &[Store],
    ) -> Built {
        let [to, steps] = [0, 1].map(|part| {
            let words = stores.iter().map(|store| match store.kind {
                StoreKind::New { to, steps } => [to.into(), steps.into()][part],
                _ => 0,
            });
            self.column(choice, words)
        });
        self.require_value(value)?;
        self.expect(Self::hash_of(table), 0, Reason::Shape)?;
        self.require_free_keys(table)?;
        let slot = self.column(choice, stores.iter().map(|it| it.slot.into()));
        let capacity = self.load(at(table, table::SLOT_CAPACITY, Width::U16, Alias::LAYOUTS));
        self.guard(Test(Cond::Below, slot, capacity), Reason::Declined)?;
        let spot = self.slot_spot(table, name.alias, choice, stores.iter().map(|it| it.slot));
        // The unit keeps the new layout alive, so the collector needs to hear only of the value.
        self.assign(table, spot, value, false, Aliases::NONE);
        self.store(Self::layout_of(table), to);
        self.note_content(Self::layout_of(table), to, None);
        self.owe(steps);
        self.next()
    }

    /// Says whether it could.
    fn write_sunk(
        &mut self,
        table: &SunkTable,
        Store { slot, kind, .. }: Store,
        value: Val,
    ) -> Built<bool> {
        let (class, places) = (
            self.int(table.class),
            usize::from(table.shape.slots + table.shape.room),
        );
        match kind {
            StoreKind::Plain => {
                if table.values[usize::from(slot)].kinds().has(Kind::Nil) {
                    self.require_class_lacks(class, Event::NewIndex)?;
                }
            }
            StoreKind::New { to, steps }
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
            }
            _ => return Ok(false),
        }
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

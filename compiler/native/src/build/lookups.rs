//! Reading named fields.

use perilune_bytecode::{Const, Reg, Src, StrConst};

use super::fields::{Name, lookup_writes};
use super::guards::{Proof, Test};
use super::instructions::Holder;
use super::memory::at;
use super::values::{Spot, Val};
use super::{Builder, Built, Stop};
use crate::ir::{Alias, Cond, IntOp, Value, Width};
use crate::kinds::NIL_TAG;
use crate::layout::{closure, table};
use crate::{Cases, Guess, Inherited, Kind, Kinds, Lookup, Reason};

/// Finishes an instruction with the value that it has read.
pub type Deliver<'d, B> = &'d dyn Fn(&mut B, Val) -> Built;

impl Builder<'_, '_> {
    pub fn get_field(&mut self, dst: Reg, holder: Holder, key: StrConst, is_method: bool) -> Built {
        let (object, name) = (self.holder(holder), self.name(key));
        if let Guess::Metamethod(method) = self.site().guess {
            let key = self.source(Src::Const(Const(key.0))).value;
            if is_method {
                // The interpreter would store the same there, so the instruction may still leave.
                self.set(Reg(dst.0 + 1), object.value);
                (self.path.has_changed, self.path.snapshot) = (false, None);
            }
            return self.call_index(method, &[object.value, key], Some(dst));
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
                    Guess::Lookup(lookup) => {
                        return this.look_up(object.value, name, lookup, &|this, value| {
                            deliver(this, object.value, value)
                        });
                    }
                    &Guess::Entry(position) => {
                        let (table, position) =
                            (this.payload(object.value, Kind::Table)?, this.int(position));
                        let spot = this.entry_spot(table, position, name.string, name.alias)?;
                        this.load_present(spot)?
                    }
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

    /// What the instruction has read, unless all that its result is wanted for is a test.
    pub fn guessed_result(&self) -> Kinds {
        use perilune_bytecode::Instr::JumpIf;
        let (stored, next) = (self.function().stored(), self.frame().pc as usize + 1);
        match stored.code.get(next) {
            Some(&JumpIf { src, .. })
                if stored.live.get(next + 1).is_some_and(|&live| live <= src.0) =>
            {
                Kinds::NONE
            }
            _ => self.site().seen.result,
        }
    }

    pub fn load_present(&mut self, spot: Spot) -> Built<Val> {
        let value = self.load_value(spot, self.guessed_result().without(Kind::Nil));
        self.require_value(value).map(|()| value)
    }

    /// Delivers a value, and goes on where it is nil.
    pub fn unless_nil(&mut self, value: Val, deliver: Deliver<Self>) -> Built {
        let is_nil = self.has_kind(value, Kind::Nil);
        self.when(is_nil.not(), |this| {
            let value = this.speculate(value, this.guessed_result().without(Kind::Nil));
            deliver(this, value)
        })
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

    fn look_up(
        &mut self,
        object: Val,
        name: Name,
        lookup: &Lookup,
        deliver: Deliver<Self>,
    ) -> Built {
        let class = if let Val::Sunk(id) = object
            && let Some(&(_, slot)) = lookup
                .layouts
                .iter()
                .find(|it| it.0 == self.sunk(id).shape.layout)
        {
            self.read_tables.insert(id);
            let (class, nil) = (self.sunk(id).class, self.nil());
            let value = slot.map_or(nil, |slot| self.sunk(id).values[usize::from(slot)]);
            if class == 0 {
                return deliver(self, value);
            }
            self.unless_nil(value, deliver)?;
            self.int(class)
        } else {
            let table = self.payload(object, Kind::Table)?;
            let is_classless = !self.site().seen.cases.has(Cases::HAS_CLASS);
            match self.own_spot(table, name, &lookup.layouts)? {
                Some(spot) if lookup.classes.is_empty() => {
                    let value = self.load_present(spot)?;
                    return deliver(self, value);
                }
                Some(spot) if is_classless => {
                    self.expect(Self::class_of(table), 0, Reason::Shape)?;
                    let value = self.load_value(spot, self.guessed_result());
                    return deliver(self, value);
                }
                Some(spot) => {
                    let value = self.load_value(spot, Kinds::NONE);
                    self.unless_nil(value, deliver)?;
                }
                None => {}
            }
            if let ([only], []) = (&lookup.classes[..], &lookup.metatables[..]) {
                self.expect(Self::class_of(table), only.class, Reason::Shape)?;
            }
            self.load(Self::class_of(table))
        };
        let class = match &lookup.metatables[..] {
            [] => class,
            metatables => self.parent_class(class, metatables)?,
        };
        let value = self.inherit(class, name, &lookup.classes)?;
        deliver(self, value)
    }

    /// Where a table has its own value for the name, or else a nil. `None` if no layout has a slot.
    fn own_spot(
        &mut self,
        table: Value,
        name: Name,
        layouts: &[(u32, Option<u16>)],
    ) -> Built<Option<Spot>> {
        let (choice, layouts) = self.choose_at(Self::layout_of(table), layouts, |it| it.0)?;
        if layouts.iter().all(|it| it.1.is_none()) {
            return self
                .expect(Self::hash_of(table), 0, Reason::Shape)
                .map(|_| None);
        }
        let mut spot = self.slot_spot(
            table,
            name.alias,
            &choice,
            layouts.iter().map(|it| it.1.unwrap_or(0)),
        );
        if layouts.iter().any(|it| it.1.is_none()) {
            let lacks = self.column(
                &choice,
                layouts.iter().map(|it| if it.1.is_none() { !0 } else { 0 }),
            );
            let hash = self.load(Self::hash_of(table));
            self.guard(Test(Cond::Disjoint, hash, lacks), Reason::Shape)?;
            spot.base = self.nil_where(lacks, spot.base);
        }
        Ok(Some(spot))
    }

    /// The address of a nil where a flag is set, and otherwise `address`.
    fn nil_where(&mut self, flag: Value, address: Value) -> Value {
        let (is_set, nil) = (
            self.test(flag, Cond::Ne, 0),
            self.data(&[0, NIL_TAG as u64]),
        );
        self.select(is_set, nil, address)
    }

    /// The class that stands for the `__index` of a class.
    fn parent_class(&mut self, class: Value, metatables: &[(u32, u16)]) -> Built<Value> {
        // A record may take its `__index` from an ancestor.
        let declaration = self.in_class(class, self.runtime.class.declaration, Width::I64);
        self.expect(declaration, 0, Reason::Shape)?;
        let metatable = self.metatable_of(class)?;
        let (choice, metatables) =
            self.choose_at(Self::layout_of(metatable), metatables, |it| it.0)?;
        // Only a helper stores under the name of an event, and that forgets the layouts.
        let spot = self.slot_spot(
            metatable,
            Alias::LAYOUTS,
            &choice,
            metatables.iter().map(|it| it.1),
        );
        let parent = self.load_value(spot, Kind::Table.into());
        let parent = self.payload(parent, Kind::Table)?;
        let status = self.load(Self::status_of(parent));
        Ok(self.with_int(IntOp::Shr, status, table::OWN_CLASS.trailing_zeros()))
    }

    fn inherit(&mut self, class: Value, name: Name, classes: &[Inherited]) -> Built<Val> {
        let (choice, classes) = self.choose(class, classes, |it| it.class)?;
        let mut proof = choice.proof;
        if classes.iter().any(|it| it.class != 0) {
            let class = if let [only] = classes[..] {
                self.int(only.class)
            } else {
                class
            };
            let stamp = self.column(&choice, classes.iter().map(|it| it.stamp));
            proof = self.require_stamp(class, stamp)?;
        }
        let is_absent = self.column(
            &choice,
            classes.iter().map(|it| it.address.is_none().into()),
        );
        if self.graph.constant(is_absent) == Some(1) {
            return Ok(self.nil());
        }
        let address = self.column(&choice, classes.iter().map(|it| it.address.unwrap_or(0)));
        let address = self.checked(address, choice.proof);
        let address = self.checked(address, proof);
        if self.graph.constant(is_absent) == Some(0) {
            return self.load_present(Spot::new(address, 0, name.alias));
        }
        let spot = Spot::new(self.nil_where(is_absent, address), 0, name.alias);
        let value = self.load_value(spot, Kinds::NONE);
        let (is_nil, one) = (self.has_kind(value, Kind::Nil), self.int(1));
        let is_right = self.select(is_nil, is_absent, one);
        self.require(is_right, Cond::Ne, 0, Reason::Shape)
            .map(|_| value)
    }
}

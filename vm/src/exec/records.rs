//! Declaring records, and checking values against declared types.

use perilune_bytecode::{Decl, FieldDefault, Reg, Src, StrConst, Type, TypeKind};

use super::Activation;
use crate::error::{Error, Result};
use crate::heap::{Declaration, Field, Initial, Layouts};
use crate::object::{Gc, Packed, Str, Table, ValueType};
use crate::state::State;

/// A record lists them all, and names one of them by a byte.
pub const MAX_ANCESTORS: usize = 250;

impl Activation {
    pub(super) fn text(self, name: StrConst) -> Gc<Str> {
        self.name(name)
            .as_str()
            .unwrap_or_else(|| unreachable!("the verifier checks names"))
    }

    pub fn value_type(self, ty: Type, record: Src) -> ValueType {
        ValueType {
            ty,
            record: self.read(record).as_table(),
        }
    }
}

impl State {
    /// What a value that does not have a type is instead.
    fn given_text(&self, wanted: ValueType, value: Packed) -> Vec<u8> {
        let mut given = match (value.as_array(), self.heap.record_of(value)) {
            (Some(other), _) => [b"[", &self.heap.type_text(other.element)[..], b"]"].concat(),
            (_, Some(record)) => self.heap.record_name(record).to_vec(),
            _ => self.type_name(value),
        };
        let wants_integer =
            wanted.ty.kind == TypeKind::Int || wanted.ty.kind.integer_range().is_some();
        if let Some(number) = value.as_number().filter(|_| wants_integer) {
            given.push(b' ');
            self.heap.maths.write(number, &mut given);
        }
        given
    }

    /// "bad `what` (T expected, got U)".
    pub fn mismatch(&self, what: &[&[u8]], ty: ValueType, value: Packed) -> Error {
        let (wanted, given) = (self.heap.type_text(ty), self.given_text(ty, value));
        self.placed_error(&[
            b"bad ",
            &what.concat()[..],
            b" (",
            &wanted,
            b" expected, got ",
            &given,
            b")",
        ])
    }

    fn field_mismatch(&self, record: &[u8], field: &Field, value: Packed) -> Error {
        self.mismatch(
            &[b"value for field '", record, b".", field.name.bytes(), b"'"],
            field.ty,
            value,
        )
    }

    /// For a store that `admit_field` has refused.
    #[cold]
    pub fn field_error(&self, table: Gc<Table>, key: Packed, value: Packed) -> Error {
        match (
            self.heap.record_of(table.into()),
            self.heap.declared_field(table, key),
        ) {
            (Some(record), Some(field)) => {
                self.field_mismatch(self.heap.record_name(record), field, value)
            }
            (Some(record), None) => self.sealed_error(record, key),
            _ => unreachable!("only an instance refuses a value"),
        }
    }

    fn sealed_error(&self, record: Gc<Table>, key: Packed) -> Error {
        let key = match key.as_str() {
            Some(name) => [b"field '", name.bytes(), b"'"].concat(),
            None => [&self.type_name(key)[..], b" keys"].concat(),
        };
        let name = self.heap.record_name(record);
        self.placed_error(&[b"record '", name, b"' is sealed, and has no ", &key])
    }

    /// Checks an item of a sequence that is to become an array field. `path` has its indices from 0.
    pub fn check_initial_element(
        &self,
        table: Gc<Table>,
        field: &Field,
        path: &[usize],
        item: Packed,
    ) -> Result<()> {
        let ty = path.iter().fold(field.ty, |ty, _| ty.element());
        if self.heap.admit(ty, item).is_some() {
            return Ok(());
        }
        let record = self.heap.record_of(table.into());
        let record = record.map_or(&b"?"[..], |record| self.heap.record_name(record));
        let place: String = path
            .iter()
            .map(|index| format!("[{}]", index + 1))
            .collect();
        let what = [
            b"value for field '",
            record,
            b".",
            field.name.bytes(),
            place.as_bytes(),
            b"'",
        ];
        Err(self.mismatch(&what, ty, item))
    }

    /// The value as a variable of this type would hold it.
    pub fn check_variable(
        &self,
        name: Option<Packed>,
        ty: ValueType,
        value: Packed,
    ) -> Result<Packed> {
        self.heap
            .admit(ty, value)
            .ok_or_else(|| match name.and_then(Packed::as_str) {
                Some(name) => self.mismatch(&[b"value for '", name.bytes(), b"'"], ty, value),
                None => self.mismatch(&[b"value for referenced variable"], ty, value),
            })
    }

    pub fn check_flag(&self, name: Packed, value: Packed) -> Result<()> {
        let allowed = [
            Packed::NIL,
            Packed::bool(false),
            Packed::bool(true),
            Packed::int(0),
            Packed::int(1),
        ];
        if allowed.iter().any(|allowed| allowed.raw_equal(value)) {
            return Ok(());
        }
        let mut given = self.type_name(value);
        if let Some(number) = value.as_number() {
            given.clear();
            self.heap.maths.write(number, &mut given);
        }
        let name = name.as_str().map_or(&b"?"[..], |name| name.bytes());
        Err(self.runtime_error(
            [
                b"bad value for flag '",
                name,
                b"' (true, false, 0, 1 or nil expected, got ",
                &given,
                b")",
            ]
            .concat(),
        ))
    }

    pub fn record_error(&self, name: Gc<Str>, complaint: &[&[u8]]) -> Error {
        self.runtime_error([b"record '", name.bytes(), b"' ", &complaint.concat()].concat())
    }

    pub fn define_record(
        &mut self,
        frame: Activation,
        record: Reg,
        decl: Decl,
        first: Reg,
    ) -> Result<()> {
        let (demands, roots) = (self.demands_on(frame.get(record)), self.host.roots.len());
        self.host.roots.extend(demands.map(Packed::from));
        let outcome = self
            .declare_record(frame, record, decl, first)
            .and_then(|record| {
                demands.map_or(Ok(()), |demands| self.meet_demands(record, demands))
            });
        self.host.roots.truncate(roots);
        outcome
    }

    fn declare_record(
        &mut self,
        frame: Activation,
        record: Reg,
        Decl(decl): Decl,
        first: Reg,
    ) -> Result<Gc<Table>> {
        let proto = frame.closure.proto;
        let decl = &proto.function().records[decl as usize];
        let name = frame.text(decl.name);
        let record = frame
            .get(record)
            .as_table()
            // Edited code must not get to replace a metatable.
            .filter(|&table| {
                !self.heap.is_record(table) && (!table.has_metatable() || self.is_stand_in(table))
            });
        let record = record.ok_or_else(|| self.record_error(name, &[b"is declared twice"]))?;
        self.check_writable(record, Packed::NIL)?;
        let earlier = self.earlier_record(frame, name, record)?;
        let record = earlier.unwrap_or(record);
        let mut roots = vec![record.into()];
        let mut operand = || {
            roots.push(frame.get(Reg(first.0 + roots.len() as u16 - 1)));
            roots[roots.len() - 1]
        };
        let (mut fields, mut parent) = (Vec::new(), None);
        if decl.has_parent {
            parent = operand().as_table();
            self.refuse_stand_in(parent, "used as a parent")?;
            let inherited = parent.and_then(|parent| self.heap.declaration(parent));
            fields.extend_from_slice(
                &inherited
                    .ok_or_else(|| self.record_error(name, &[b"has a parent that is no record"]))?
                    .fields,
            );
        }
        let inherited = fields.len();
        for own in &decl.fields {
            let ty = ValueType {
                ty: own.ty,
                record: (own.ty.kind == TypeKind::Record)
                    .then(&mut operand)
                    .and_then(Packed::as_table),
            };
            let initial = match own.default {
                FieldDefault::None => Initial::Zero,
                FieldDefault::Value => Initial::Value(operand()),
                FieldDefault::Thunk => Initial::Computed(operand()),
            };
            if own.is_override {
                let wanted = frame.text(own.name);
                let field = fields[..inherited]
                    .iter_mut()
                    .find(|field| field.name == wanted);
                let field = field.ok_or_else(|| {
                    self.record_error(name, &[b"inherits no field '", wanted.bytes(), b"'"])
                })?;
                (field.initial, field.overridden_at) =
                    (initial, self.heap.lineage(parent).count() as u8);
                self.budget.spend(crate::steps::values(inherited));
                continue;
            }
            fields.push(Field {
                name: frame.text(own.name),
                ty,
                initial,
                is_transient: own.is_transient,
                overridden_at: 0,
            });
        }
        self.check_declaration(name, parent, &fields)?;
        if earlier.is_some() {
            self.redefine(record, parent, fields, decl.is_sealed)?;
            self.note_source(record, frame);
            return Ok(record);
        }
        let construct = self.builtins.construct;
        let meta_class = self.allocating(&roots, |heap| {
            heap.declare(record, name, parent, &fields, construct)
        })?;
        self.set_class(record.into(), meta_class);
        self.heap.set_sealed(record, decl.is_sealed);
        self.note_record(record);
        self.note_source(record, frame);
        Ok(record)
    }

    fn note_source(&mut self, record: Gc<Table>, frame: Activation) {
        const MOST_BYTES: usize = 128;
        let proto = frame.closure.proto;
        let name = proto.module.source.as_deref().unwrap_or_default();
        let name = name
            .strip_prefix(b"@")
            .or(name.strip_prefix(b"="))
            .unwrap_or(name);
        if let Some(declaration) = self
            .heap
            .indexes
            .classes
            .declaration_mut(record.own_class())
        {
            declaration.set_source(&crate::heap::RecordSource {
                mod_name: proto
                    .edition
                    .get()
                    .map(|it| &it.tenant.identity)
                    .filter(|it| it.is_mod)
                    .map(|it| it.name.clone()),
                file: name[name.len().saturating_sub(MOST_BYTES)..].into(),
                position: (proto.index, frame.pc),
            });
        }
    }

    /// Makes `record` a record with the fields of `parent` and its own. The caller roots them all.
    pub fn declare_for_host(
        &mut self,
        record: Gc<Table>,
        name: Gc<Str>,
        parent: Option<Gc<Table>>,
        own_fields: &[Field],
    ) -> Result<()> {
        if self.heap.is_record(record) {
            return Err(self.record_error(name, &[b"is declared twice"]));
        }
        let inherited = parent.map_or(Some(&[][..]), |parent| {
            Some(&self.heap.declaration(parent)?.fields[..])
        });
        let inherited = inherited
            .ok_or_else(|| self.record_error(name, &[b"has a parent that is no record"]))?;
        let fields = [inherited, own_fields].concat();
        self.check_declaration(name, parent, &fields)?;
        let construct = self.builtins.construct;
        let meta_class = self.allocating(&[], |heap| {
            heap.declare(record, name, parent, &fields, construct)
        })?;
        self.set_class(record.into(), meta_class);
        Ok(())
    }

    fn check_declaration(
        &mut self,
        name: Gc<Str>,
        parent: Option<Gc<Table>>,
        fields: &[Field],
    ) -> Result<()> {
        let ancestors = self.heap.lineage(parent).count();
        self.budget.spend(8 + fields.len() + ancestors / 4);
        if fields.len() > Layouts::MAX_NAMES || ancestors > MAX_ANCESTORS {
            let limits = format!(
                "is too large (limits are {} fields and {MAX_ANCESTORS} ancestors)",
                Layouts::MAX_NAMES
            );
            return Err(self.record_error(name, &[limits.as_bytes()]));
        }
        let mut seen = hashbrown::HashSet::new();
        for field in fields {
            if !seen.insert(field.name.address()) {
                return Err(
                    self.record_error(name, &[b"has two fields named '", field.name.bytes(), b"'"])
                );
            }
            if let Initial::Value(value) = field.initial
                && self.heap.admit(field.ty, value).is_none()
            {
                return Err(self.field_mismatch(name.bytes(), field, value));
            }
        }
        Ok(())
    }

    /// Checks that a record has the fields that the running function was compiled for, in whatever slots.
    pub fn check_record(
        &mut self,
        frame: Activation,
        record: Packed,
        decl: Decl,
    ) -> Result<Packed> {
        let proto = frame.closure.proto;
        let compiled = &proto.function().records[decl.0 as usize];
        let Some(demands) = self.demands_on(record).filter(|_| !compiled.has_parent) else {
            return self.check_fields(frame, record, decl).map(|()| record);
        };
        for field in &compiled.fields {
            let ty = super::imports::type_code(field.ty);
            self.add_demand(demands, [frame.name(field.name), ty, frame.closure.into()])?;
        }
        Ok(record)
    }

    /// An error if a field is missing or has another type.
    fn check_fields(&self, frame: Activation, record: Packed, Decl(decl): Decl) -> Result<()> {
        let proto = frame.closure.proto;
        let decl = &proto.function().records[decl as usize];
        let name = frame.text(decl.name);
        self.refuse_stand_in(record.as_table(), "used as a parent")?;
        let Some(actual) = record
            .as_table()
            .and_then(|record| self.heap.declaration(record))
        else {
            return Err(self.record_error(
                name,
                &[
                    b"is missing (record expected, got ",
                    &self.type_name(record),
                    b")",
                ],
            ));
        };
        let changed = |field: Gc<Str>| {
            self.record_error(
                name,
                &[
                    b"has changed at field '",
                    field.bytes(),
                    b"' since this code was compiled",
                ],
            )
        };
        for expected in &decl.fields {
            let name = frame.text(expected.name);
            if self
                .field_named(actual, name)
                .is_none_or(|field| field.ty.ty != expected.ty)
            {
                return Err(changed(name));
            }
        }
        Ok(())
    }

    pub(super) fn field_named<'d>(
        &self,
        record: &'d Declaration,
        name: Gc<Str>,
    ) -> Option<&'d Field> {
        record
            .fields
            .get(self.heap.layouts.slot(record.layout, name)?)
    }

    /// The record that the type of a record's field names.
    pub fn field_record(&self, record: Packed, name: Packed) -> Option<Gc<Table>> {
        let record = self.heap.declaration(record.as_table()?)?;
        self.field_named(record, name.as_str()?)?.ty.record
    }

    /// What is prescribed under the name in `decl`, unchecked.
    pub fn find_prescribed(&self, frame: Activation, decl: Decl) -> Packed {
        let name = frame.name(frame.closure.proto.function().records[decl.0 as usize].name);
        let record = self.heap.get(self.prescribed, name);
        let of_host_type = || self.host_type_record(name.as_str()?).map(Packed::from);
        record
            .is_nil()
            .then(of_host_type)
            .flatten()
            .unwrap_or(record)
    }

    /// The record that stands for the host's types of this name.
    pub fn host_type_record(&self, name: Gc<Str>) -> Option<Gc<Table>> {
        let records = self.host.types.records.iter();
        records
            .filter_map(|handle| self.host.handles.get(handle)?.as_table())
            .find(|&record| {
                self.heap
                    .declaration(record)
                    .is_some_and(|it| it.name == name)
            })
    }

    /// For the linker, which sees an instruction only after it has run.
    pub fn prescribed_record(&self, frame: Activation, decl: Decl) -> Result<Packed> {
        let record = self.find_prescribed(frame, decl);
        self.check_fields(frame, record, decl).map(|()| record)
    }
}

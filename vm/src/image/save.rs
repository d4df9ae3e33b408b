//! The walk that writes a state. It changes nothing that a script can see, and never collects.

mod census;
mod tables;
mod threads;

use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use perilune_bytecode::number::float_to_bits;

use super::Catalog;
use super::catalog::address_of;
use super::compare::path_to;
use super::wire::{self, Document, Form, Item, Kind, Out};
use crate::collector::Stage;
use crate::error::{Error, Result};
use crate::heap::{Target, identity_of};
use crate::object::{
    Array, Closure, Edition, Gc, Header, Keeping, LayoutId, ModLoad, Native, NativeBody, Packed,
    Storage, Str, Table, Tenant, Thread, Unpacked, Userdata, ValueType,
};
use crate::state::{Encoded, EncodedModules, Line, State};

/// What a node is still to be written from.
#[derive(Clone)]
enum Source {
    Value(Packed),
    Upvalue(Gc<crate::object::Upvalue>),
    Layout(LayoutId),
    Declaration(Gc<Table>),
    Module(Rc<Encoded>, Option<Rc<Edition>>),
    List(Rc<[Packed]>),
    Hook(Gc<Thread>),
    Schedule,
}

impl Source {
    /// The object, if it is one with an identity.
    fn object(&self) -> Option<Gc<Header>> {
        match *self {
            Source::Value(value) => identity_of(value),
            Source::Upvalue(upvalue) => Some(upvalue.erase()),
            _ => None,
        }
    }
}

/// What tells apart the sources that are no values. No value has these as its second half.
const UPVALUE: u64 = -10_i64 as u64;
const LAYOUT: u64 = -11_i64 as u64;

struct Writer<'a> {
    state: &'a State,
    catalog: &'a Catalog,
    form: Form,
    /// The node that is being written.
    out: Out,
    sources: Vec<Source>,
    ids: HashMap<[u64; 2], u32>,
    /// Equal long strings are one node, whether they are one object or not.
    long_strings: HashMap<&'a [u8], u32>,
    modules: HashMap<(u128, Vec<u8>), u32>,
    modules_by_address: HashMap<(usize, usize), u32>,
    encoded: &'a mut EncodedModules,
    /// By layout and slot, the node of each name that has one.
    slot_names: Vec<Vec<u32>>,
    names: HashMap<[u64; 2], Rc<str>>,
    /// The removed keys of hash parts, each after its table and position.
    removed_keys: Vec<(u32, usize, Packed)>,
    natives: HashSet<usize>,
    current: u32,
    /// The first node that cannot be written, and why.
    refusal: Option<(u32, String)>,
}

impl<'a> Writer<'a> {
    fn is_image(&self) -> bool {
        self.form == Form::Image
    }

    fn refuse(&mut self, reason: impl FnOnce() -> String) {
        self.refusal.get_or_insert_with(|| (self.current, reason()));
    }

    #[inline(always)]
    fn put(&mut self, item: Item) {
        self.out.item(item);
    }

    #[inline(always)]
    fn count(&mut self, count: usize) {
        self.put(Item::Count(count as u64));
    }

    #[inline(always)]
    fn hidden(&mut self, count: u64) {
        if self.is_image() {
            self.put(Item::Hidden(count));
        }
    }

    fn add(&mut self, source: Source) -> u32 {
        self.sources.push(source);
        self.sources.len() as u32 - 1
    }

    /// A node that only this place refers to.
    fn own_node(&mut self, source: Source) {
        let id = self.add(source);
        self.put(Item::Node(id));
    }

    #[inline]
    fn id_of(&mut self, key: [u64; 2], source: Source) -> u32 {
        *self.ids.entry(key).or_insert_with(|| {
            self.sources.push(source);
            self.sources.len() as u32 - 1
        })
    }

    fn id_of_string(&mut self, string: Gc<Str>) -> u32 {
        let (value, next) = (Packed::from(string), self.sources.len() as u32);
        if !string.is_long() {
            return self.id_of(value.to_bits(), Source::Value(value));
        }
        let id = *self
            .ids
            .entry(value.to_bits())
            .or_insert_with(|| *self.long_strings.entry(string.bytes()).or_insert(next));
        if id == next {
            self.add(Source::Value(value))
        } else {
            id
        }
    }

    fn lanes(&mut self, lanes: &[f32], is_transform: bool) {
        let mut bytes = [[0; 4]; 16];
        for (bytes, &lane) in bytes.iter_mut().zip(lanes) {
            *bytes = self.state.heap.maths.settle_lane(lane).to_le_bytes();
        }
        let bytes = bytes[..lanes.len()].as_flattened();
        self.put(if is_transform {
            Item::Transform(bytes)
        } else {
            Item::Vector(bytes)
        });
    }

    fn value(&mut self, value: Packed) {
        match value.unpack() {
            Unpacked::Nil => self.put(Item::Nil),
            Unpacked::Bool(truth) => self.put(Item::Bool(truth)),
            Unpacked::Int(int) => self.put(Item::Int(int)),
            Unpacked::Float(float) => self.put(Item::Float(float_to_bits(
                self.state.heap.maths.settle(float),
            ))),
            Unpacked::Light(bits) => self.put(Item::Light(bits)),
            Unpacked::Vec2(vector) => self.lanes(&vector.to_array(), false),
            Unpacked::Vec3(vector) => self.lanes(&vector.to_array(), false),
            Unpacked::Vec4(vector) => self.lanes(&vector.to_array(), false),
            Unpacked::Quat(it) | Unpacked::Mat3(it) | Unpacked::Mat4(it) => {
                self.lanes(it.lanes(), true)
            }
            Unpacked::Str(string) => {
                let id = self.id_of_string(string);
                self.put(Item::Node(id));
            }
            _ => {
                let id = self.id_of(value.to_bits(), Source::Value(value));
                self.put(Item::Node(id));
            }
        }
    }

    fn optional(&mut self, object: Option<impl Into<Packed>>) {
        self.value(object.map_or(Packed::NIL, Into::into));
    }

    fn upvalue(&mut self, upvalue: Gc<crate::object::Upvalue>) {
        let id = self.id_of(
            [upvalue.address() as u64, UPVALUE],
            Source::Upvalue(upvalue),
        );
        self.put(Item::Node(id));
    }

    fn value_type(&mut self, ValueType { ty, record }: ValueType) {
        self.count(ty.kind as usize);
        self.count(ty.depth.into());
        self.put(Item::Bool(ty.is_optional));
        self.optional(record);
    }

    /// The name of a mod and the flags of one of its loads, or nil and 0 for the game.
    fn load_items<'t>(load: Option<(&'t Tenant, &ModLoad)>, is_superseded: bool) -> [Item<'t>; 2] {
        let Some((tenant, load)) = load else {
            return [Item::Nil, Item::Count(0)];
        };
        let flags = [
            (wire::IS_MOD, tenant.identity.is_mod),
            (wire::LATEST, *load == *tenant.load.borrow()),
            (wire::SUPERSEDED, is_superseded),
            (wire::RETIRED, load.is_retired()),
            (wire::FAILED, load.has_failed()),
            (wire::UNLOADED, tenant.is_unloaded.get()),
        ];
        let flags = flags
            .into_iter()
            .map(|(flag, is_set)| flag * u64::from(is_set));
        [
            Item::Text(tenant.identity.name.as_bytes()),
            Item::Count(flags.sum()),
        ]
    }

    fn edition_items(edition: Option<&Rc<Edition>>) -> [Item<'_>; 2] {
        let is_superseded = edition.is_some_and(|it| it.is_superseded.get());
        Writer::load_items(edition.map(|it| (&*it.tenant, &it.load)), is_superseded)
    }

    fn tenant(&mut self, tenant: Option<&Tenant>) {
        let load = tenant.map(|tenant| tenant.load.borrow().clone());
        Writer::load_items(tenant.zip(load.as_ref()), false)
            .into_iter()
            .for_each(|item| self.put(item));
    }

    fn closure(&mut self, closure: Gc<Closure>) -> Kind {
        let (proto, edition) = (closure.proto, closure.proto.edition.get());
        let address = (
            std::sync::Arc::as_ptr(&proto.module).addr(),
            edition.map_or(0, |it| Rc::as_ptr(it).addr()),
        );
        let id = *self.modules_by_address.entry(address).or_insert_with(|| {
            let (encoded, mut owner) = (self.encoded.of(&proto.module), Out::default());
            Writer::edition_items(edition)
                .into_iter()
                .for_each(|item| owner.item(item));
            *self
                .modules
                .entry((encoded.digest, owner.0))
                .or_insert_with(|| {
                    self.sources.push(Source::Module(encoded, edition.cloned()));
                    self.sources.len() as u32 - 1
                })
        });
        self.put(Item::Node(id));
        self.count(proto.index as usize);
        closure
            .upvalues()
            .iter()
            .filter_map(|it| it.get())
            .for_each(|it| self.upvalue(it));
        Kind::Closure
    }

    /// Something of the host's, which only an image needs to have a name.
    fn named(&mut self, value: Packed) -> Kind {
        let name = self.names.get(&value.to_bits()).cloned();
        if name.is_none() && self.is_image() {
            self.refuse(|| "a host function that has no name".into());
        }
        self.put(Item::Text(name.as_deref().unwrap_or_default().as_bytes()));
        Kind::Named
    }

    fn native(&mut self, native: &'static Native) -> Kind {
        let Some(name) = self.catalog.name_of(native) else {
            return self.named(Packed::native(native));
        };
        self.natives.insert(address_of(native));
        self.put(Item::Text(name));
        Kind::Native
    }

    fn array(&mut self, array: Gc<Array>) -> Result<Kind> {
        self.value_type(array.element);
        self.count(array.len());
        let storage = array
            .storage()
            .try_borrow()
            .map_err(|_| Error::runtime("an array is borrowed"))?;
        if let Storage::Values(values) = &*storage {
            values.iter().for_each(|&value| self.value(value));
        } else {
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(storage.bytes())?;
            storage.write_bytes(self.state.heap.maths, &mut bytes);
            self.put(Item::Text(&bytes));
        }
        Ok(Kind::Array)
    }

    /// The form of a userdata's data, the name of its type or itself, and its bytes.
    fn userdata_data(&mut self, userdata: Gc<Userdata>) -> (u64, Rc<str>, Vec<u8>) {
        let (state, mut bytes) = (self.state, Vec::new());
        let rule = state.host.types.rule(userdata.type_id);
        let type_name = rule.map_or("", |rule| rule.name).into();
        let refusal = |what: &str| {
            format!(
                "a value of the type '{}', {what}",
                state.userdata_name(userdata)
            )
        };
        if let Some(name) = self.names.get(&Packed::from(userdata).to_bits()) {
            return (wire::BY_NAME, name.clone(), bytes);
        } else if let Some(block) = userdata.block_bytes() {
            let permission = state
                .metatable(userdata.into())
                .map(|it| state.heap.get_text(it, crate::state::C_PERMISSION));
            if permission
                .and_then(Packed::as_str)
                .is_some_and(|it| it.bytes() == b"bytes")
            {
                return (wire::AS_BLOCK, state.userdata_name(userdata).into(), block);
            } else if self.is_image()
                || !permission.is_some_and(Packed::is_truthy) && !userdata.owns_data()
            {
                self.refuse(|| refusal("whose '__snapshot' is not \"bytes\""));
            }
        } else if !userdata.owns_data() {
            return (wire::EMPTIED, type_name, bytes);
        } else if let Some(codec) = rule.and_then(|rule| rule.codec) {
            userdata.with_data(|data| (codec.write)(data, &mut bytes));
            if self.is_image() && (codec.read)(&bytes).is_none() {
                self.refuse(|| refusal("which cannot be stored as it is now"));
            }
            return (wire::AS_BYTES, type_name, bytes);
        } else if rule.is_some_and(|rule| !matches!(rule.keeping, Keeping::Shared)) {
            self.refuse(|| refusal("which is neither shared nor has bytes"));
        } else if self.is_image() {
            self.refuse(|| refusal("which is shared but has no name"));
        }
        (wire::NAMELESS, type_name, bytes)
    }

    fn userdata(&mut self, userdata: Gc<Userdata>) -> Kind {
        let (form, name, bytes) = self.userdata_data(userdata);
        self.put(Item::Count(form));
        self.put(Item::Text(name.as_bytes()));
        self.put(Item::Text(&bytes));
        self.optional(self.state.metatable(userdata.into()));
        self.count(userdata.user_values().len());
        userdata
            .user_values()
            .iter()
            .for_each(|place| self.value(place.get()));
        Kind::Userdata
    }

    fn opaque(&mut self, bits: u64, index: u32) -> Kind {
        let (types, mut bytes) = (&self.state.host.types, Vec::new());
        let rule = types
            .all
            .get(index as usize)
            .and_then(|it| types.rule(it.id));
        let (foreign_name, is_allowed) = self.state.foreign_type(index).unwrap_or_default();
        let name = rule.map_or(&*foreign_name, |rule| rule.name);
        match rule.and_then(|rule| rule.codec) {
            Some(codec) => (codec.write_bits)(bits, &mut bytes),
            None if self.is_image() && !is_allowed => {
                self.refuse(|| format!("a handle of the type '{name}', which has no bytes"))
            }
            None => bytes.extend(bits.to_le_bytes()),
        }
        self.put(Item::Text(name.as_bytes()));
        self.put(Item::Text(&bytes));
        Kind::Opaque
    }

    fn reference(&mut self, target: Target) -> Kind {
        match target {
            Target::Element { object, key } => {
                [object, key].into_iter().for_each(|part| self.value(part))
            }
            Target::Variable(upvalue, ty) => {
                self.upvalue(upvalue);
                let any = perilune_bytecode::Type::ANY;

                self.value_type(ty.unwrap_or(ValueType {
                    ty: any,
                    record: None,
                }));
            }
        }
        Kind::Reference
    }

    fn object(&mut self, value: Packed) -> Result<Kind> {
        Ok(match value.unpack() {
            Unpacked::Str(string) => {
                self.out.0.try_reserve(string.bytes().len())?;
                self.out.0.extend_from_slice(string.bytes());
                Kind::String
            }
            Unpacked::Table(table) => self.table(table),
            Unpacked::Array(array) => self.array(array)?,
            Unpacked::Userdata(userdata) => self.userdata(userdata),
            Unpacked::Thread(thread) if thread.is_main.get() => Kind::MainThread,
            Unpacked::Thread(thread) => self.thread(thread),
            _ if let Some(closure) = value.as_closure() => self.closure(closure),
            _ if let Some(native) = value.as_native() => self.native(native),
            _ if let Some(closure) = value.as_native_closure() => {
                let &NativeBody::Static(native) = closure.body() else {
                    return Ok(self.named(value));
                };
                self.value(Packed::native(native));
                let latest = self.state.tenants.latest.get(&closure.tenant_key.get());
                self.tenant(latest.map(|(edition, _)| &*edition.tenant));
                closure
                    .upvalues()
                    .iter()
                    .for_each(|place| self.value(place.get()));
                Kind::NativeClosure
            }
            _ if let Some((bits, index)) = value.as_opaque() => self.opaque(bits, index),
            _ if let Some(target) = self.state.heap.selectors.target(value) => {
                self.reference(target)
            }
            _ => unreachable!("the other values are items"),
        })
    }

    fn schedule(&mut self) -> Kind {
        let schedule = &self.state.schedule;
        schedule
            .passed
            .iter()
            .for_each(|passed| self.put(Item::Count(passed.to_bits())));
        self.value(schedule.audiences);
        self.own_node(Source::List(
            schedule.signals[schedule.first_signal..].into(),
        ));
        self.count(schedule.last_signal.saturating_sub(schedule.first_signal));
        self.put(Item::Count(schedule.turns));
        self.count(schedule.scripts.len());
        for script in &schedule.scripts {
            self.optional(script.threads.map(|(own, _)| own));
            self.optional(script.threads.map(|(_, innermost)| innermost));
            self.value(script.threads.map_or(Packed::NIL, |_| script.patron.owner));
            [script.patron.steps, script.turn]
                .into_iter()
                .for_each(|it| self.put(Item::Count(it)));
            self.hidden(script.steps_left);
        }
        for line in Line::ALL {
            self.count(schedule.len(line));
            schedule
                .line(line)
                .for_each(|script| self.count(script as usize));
        }
        for alarms in &schedule.alarms {
            self.count(alarms.len());
            for alarm in alarms {
                [alarm.due.to_bits(), alarm.turn, alarm.script.into()]
                    .into_iter()
                    .for_each(|it| self.put(Item::Count(it)));
            }
        }
        Kind::Schedule
    }

    fn roots(&mut self, homes: Vec<Packed>) {
        let (state, mut prescribed) = (self.state, Vec::new());
        state
            .heap
            .each_pair(state.prescribed, usize::MAX, |_, record| {
                prescribed.push(record)
            });
        self.value(state.current_globals().into());
        self.value(state.registry.into());
        self.own_node(Source::Schedule);
        let metatables = state.type_classes.map(|class| {
            state
                .heap
                .indexes
                .classes
                .metatable(class)
                .map_or(Packed::NIL, Packed::from)
        });
        // Elsewhere it depends on the collector which of those are left.
        let has_finalizers = self.is_image() || state.heap.is_deterministic();
        let listed = state
            .collector
            .listed()
            .iter()
            .copied()
            .filter(|_| has_finalizers);
        let queued = state.collector.waiting().filter(|_| has_finalizers);
        for list in [
            metatables.to_vec(),
            prescribed,
            homes,
            listed.collect(),
            queued.collect(),
        ] {
            self.own_node(Source::List(list.into()));
        }
        self.hook_of(state.main_thread);
        self.put(Item::Count(state.heap.addresses.count));
        let census = &state.collector.census;
        let settings = if state.heap.is_deterministic() {
            census.settings
        } else {
            state.collector.settings()
        };
        let flags = [census.expects_weak, settings.running, settings.generational].map(u64::from);
        let counts = [
            state.budget.now(),
            census.size,
            census.time,
            census.credit,
            census.exempt,
            census.started,
            state.heap.weak_growth,
        ];
        let small = [
            census.patience.into(),
            settings.pause.into(),
            settings.step_multiplier.into(),
        ];
        counts
            .into_iter()
            .chain(small)
            .chain(flags)
            .for_each(|it| self.hidden(it));
    }

    fn node(&mut self, source: Source) -> Result<Kind> {
        Ok(match source {
            Source::Value(value) => self.object(value)?,
            Source::Upvalue(upvalue) => {
                self.value(upvalue.place().get());
                self.hidden((upvalue.trust.get() == crate::object::Trust::Lost).into());
                Kind::Upvalue
            }
            Source::Layout(layout) => self.layout(layout),
            Source::Declaration(record) => self.declaration(record),
            Source::Module(encoded, edition) => {
                let digest = encoded.digest.to_le_bytes();
                self.put(Item::Text(if self.form == Form::Checksum {
                    &digest
                } else {
                    &encoded.bytes
                }));
                Writer::edition_items(edition.as_ref())
                    .into_iter()
                    .for_each(|item| self.put(item));
                Kind::Module
            }
            Source::List(values) => {
                values.iter().for_each(|&value| self.value(value));
                Kind::List
            }
            Source::Hook(thread) => self.hook(thread),
            Source::Schedule => self.schedule(),
        })
    }

    fn all(&mut self, homes: Vec<Packed>) -> Result<Vec<u8>> {
        let mut whole = Out::start(self.form);
        self.roots(homes);
        whole.node(Kind::Roots, None, &self.out.0)?;
        while let Some(source) = self.sources.get(self.current as usize + 1).cloned() {
            self.current += 1;
            self.out.0.clear();
            let address = (source.object()).and_then(|it| self.state.heap.addresses.number_of(it));
            let kind = self.node(source)?;
            whole.node(kind, address, &self.out.0)?;
        }
        if self.is_image() {
            if let Some(progress) = self.state.collector.census.progress {
                self.out.0.clear();
                self.census(progress);
                whole.node(Kind::Census, None, &self.out.0)?;
            }
            self.out.0.clear();
            self.write_removed_keys();
            whole.node(Kind::RemovedKeys, None, &self.out.0)?;
        }
        Ok(whole.0)
    }
}

impl State {
    /// The inner error tells what cannot be written.
    fn walk(&mut self, catalog: &Catalog, form: Form) -> Result<Result<Vec<u8>, String>> {
        let homes = self.homes();
        if let Some([twin, _]) = homes
            .array_windows()
            .find(|[a, b]| a.name == b.name && form == Form::Image)
        {
            return Ok(Err(format!("more than one sandbox is the {}", twin.name)));
        }
        let mut encoded = std::mem::take(&mut self.host.encoded);
        let tables = self
            .host_tables()
            .into_iter()
            .map(|(name, table)| (Packed::from(table).to_bits(), name.into()));
        let named = self
            .host
            .names
            .named
            .iter()
            .map(|it| (it.value.to_bits(), it.name.clone()));
        let mut writer = Writer {
            state: self,
            catalog,
            form,
            out: Out::default(),
            sources: vec![Source::Schedule],
            ids: HashMap::with_capacity(self.heap.pages.used() / 160),
            long_strings: HashMap::new(),
            modules: HashMap::new(),
            modules_by_address: HashMap::new(),
            encoded: &mut encoded,
            slot_names: Vec::new(),
            names: named.chain(tables).collect(),
            removed_keys: Vec::new(),
            natives: HashSet::new(),
            current: 0,
            refusal: None,
        };
        let bytes = writer.all(homes.iter().map(|home| home.value).collect());
        let (refusal, natives) = (writer.refusal.take(), std::mem::take(&mut writer.natives));
        drop(writer);
        self.host.encoded = encoded;
        if !natives.is_subset(&self.host.names.reached) {
            Rc::make_mut(&mut self.host.names.reached).extend(natives);
        }
        let bytes = bytes?;
        let Some((id, what)) = refusal else {
            return Ok(Ok(bytes));
        };
        let document = Document::of_body(&bytes[wire::HEADER_BYTES..], form == Form::Image);
        Ok(Err(format!(
            "{} is {what}",
            document.map_or_else(String::new, |it| path_to(&it, id))
        )))
    }

    fn write_state(&mut self, catalog: &Catalog, form: Form, action: &str) -> Result<Vec<u8>> {
        self.check_at_rest(action)?;
        self.update_names(catalog, false);
        let stage = self.collector.census.stage();
        if form == Form::Image || stage == Some(Stage::Keeping) {
            self.catch_up_with_census();
            self.heap.tally.borrow_mut().simplify(&self.heap);
        }
        let mut outcome = self.walk(catalog, form)?;
        if outcome.is_err() && form == Form::Image {
            // The host may have stored something since the last search.
            self.update_names(catalog, true);
            outcome = self.walk(catalog, form)?;
        }
        outcome.map_err(|reason| Error::runtime(format!("cannot {action}: {reason}")))
    }

    pub fn save_image(&mut self, catalog: &Catalog) -> Result<Vec<u8>> {
        let mut outcome = self.write_state(catalog, Form::Image, "save an image");
        if outcome.is_err() && !self.heap.is_deterministic() && self.check_at_rest("").is_ok() {
            // What is in the way may be garbage that has a finalizer, or is held weakly.
            self.collect();
            self.run_finalizers()?;
            outcome = self.write_state(catalog, Form::Image, "save an image");
        }
        outcome.map(sealed)
    }

    pub fn describe_state(&mut self, catalog: &Catalog) -> Result<Vec<u8>> {
        self.write_state(catalog, Form::Description, "describe the state")
            .map(sealed)
    }

    pub fn checksum(&mut self, catalog: &Catalog) -> Result<u64> {
        let bytes = self.write_state(catalog, Form::Checksum, "work out a checksum")?;
        Ok(twox_hash::XxHash3_64::oneshot(&bytes))
    }
}

fn sealed(mut bytes: Vec<u8>) -> Vec<u8> {
    wire::seal(&mut bytes);
    bytes
}

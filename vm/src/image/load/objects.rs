//! Making the objects of an image, and filling those that are neither tables nor threads.

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use perilune_bytecode::{Int, Type, TypeKind, format};

use super::{Loader, Made, mismatch, shown};
use crate::error::Result;
use crate::image::Reach;
use crate::image::catalog::address_of;
use crate::image::wire::{self, Item, Items, Kind, damaged, require};
use crate::object::{
    Charge, Edition, Gc, Identity, ModLoad, NativeBody, Packed, Proto, Storage, Tenant, Userdata,
    ValueType, stride,
};
use crate::state::TypeRule;

impl<'b> Loader<'_, 'b> {
    /// The VM's own load of a mod that an image names, or one like the image's that has ended.
    pub(super) fn edition(&mut self, items: &mut Items<'b>) -> Result<Option<Rc<Edition>>> {
        let (name, flags) = match (items.item()?, items.number()?) {
            (Item::Nil, _) => return Ok(None),
            (Item::Text(name), flags @ ..64) => (name, flags),
            _ => return Err(damaged("a mod has no name")),
        };
        if let Some(known) = self.editions.get(&(name, flags)) {
            return Ok(Some(known.clone()));
        }
        let (tenants, has) = (&mut self.state.tenants, |flag: u64| flags & flag != 0);
        let latest = if has(wire::UNLOADED) {
            // Its key only has to differ from those of the game and of the mods that can run.
            let identity = Arc::new(Identity::new(&shown(name), u32::MAX - 1, has(wire::IS_MOD)));
            identity.retire_below(u32::MAX);
            let load = ModLoad::new(identity.clone(), 1);
            let tenant = Tenant {
                identity,
                load: RefCell::new(load.clone()),
                dependencies: RefCell::default(),
                is_unloaded: Cell::new(true),
                is_unsettled: Cell::new(false),
                steps: Cell::default(),
                time: Cell::default(),
                payer: Rc::default(),
            };
            Edition::new(Rc::new(tenant), load)
        } else {
            let leased = tenants
                .latest
                .iter()
                .filter(|(_, (_, lease))| lease.strong_count() > 0);
            let named =
                leased.filter(|(_, (edition, _))| edition.tenant.identity.name.as_bytes() == name);
            let latest = named
                .max_by_key(|&(key, _)| key)
                .map(|(_, (edition, _))| edition.clone());
            latest.ok_or_else(|| mismatch(format!("the mod '{}' is not loaded", shown(name))))?
        };
        let mut edition = latest.clone();
        if !has(wire::LATEST) {
            // No real load has the number 0, so retiring that one ends no other.
            let number = if has(wire::RETIRED) {
                0
            } else {
                latest.load.number()
            };
            latest
                .tenant
                .identity
                .retire_below(latest.tenant.identity.first_live().max(1));
            edition = Edition::new(
                latest.tenant.clone(),
                ModLoad::new(latest.tenant.identity.clone(), number),
            );
            edition.is_superseded.set(has(wire::SUPERSEDED));
            if has(wire::FAILED) {
                edition.load.fail();
            }
        }
        self.editions.insert((name, flags), edition.clone());
        Ok(Some(edition))
    }

    fn find_named(&self, name: &[u8]) -> Result<Packed> {
        let found = str::from_utf8(name)
            .ok()
            .and_then(|name| self.named.get(name));
        found.copied().ok_or_else(|| {
            match (name.strip_prefix(b"type "), name.strip_prefix(b"mod ")) {
                (Some(name), _) => {
                    mismatch(format!("the type '{}' is not registered", shown(name)))
                }
                (_, Some(name)) => mismatch(format!("the mod '{}' is not loaded", shown(name))),
                _ => mismatch(format!("the host has nothing named '{}'", shown(name))),
            }
        })
    }

    fn rule(&self, name: &[u8]) -> Result<TypeRule> {
        let rules = &self.state.host.types.rules;
        let rule = rules.iter().find(|rule| rule.name.as_bytes() == name);
        rule.copied()
            .ok_or_else(|| mismatch(format!("the type '{}' is not registered", shown(name))))
    }

    fn make_native(&self, name: &[u8]) -> Result<Made> {
        match self.catalog.find(name) {
            Some((native, Reach::Continuation)) => Ok(Made::Continuation(native)),
            Some((native, reach))
                if reach == Reach::Harmless
                    || self.state.host.names.reached.contains(&address_of(native)) =>
            {
                Ok(Made::Value(Packed::native(native)))
            }
            _ => {
                let own_name = name.splitn(2, |&byte| byte == b':').last().unwrap_or(name);
                Err(mismatch(format!(
                    "its scripts do not have the library function '{}'",
                    shown(own_name)
                )))
            }
        }
    }

    fn make_userdata(&mut self, mut items: Items) -> Result<Gc<Userdata>> {
        let (form, name, bytes) = (items.number()?, items.text()?, items.text()?);
        let count = items.item().and_then(|_| items.length())?;
        let refused = || {
            mismatch(format!(
                "the type '{}' does not take the bytes that it has",
                shown(name)
            ))
        };
        match form {
            wire::BY_NAME => {
                let own = self
                    .find_named(name)?
                    .as_userdata()
                    .filter(|it| it.user_values().len() == count);
                own.ok_or_else(|| mismatch(format!("'{}' is something else here", shown(name))))
            }
            wire::AS_BYTES => {
                let rule = self.rule(name)?;
                let data = rule
                    .codec
                    .and_then(|codec| (codec.read)(bytes))
                    .ok_or_else(refused)?;
                let userdata = self.state.heap.new_userdata_of(rule.id, rule.size, count)?;
                userdata.own_boxed(data);
                Ok(userdata)
            }
            wire::AS_BLOCK => {
                let (heap, registry) = (&self.state.heap, self.state.registry);
                let metatable = heap.get_text(registry, name).as_table();
                let permission =
                    metatable.and_then(|it| heap.get_text(it, crate::state::C_PERMISSION).as_str());
                permission
                    .filter(|it| it.bytes() == b"bytes")
                    .ok_or_else(refused)?;
                let userdata = self.state.heap.new_block(count, bytes.len())?;
                userdata.fill_block(bytes);
                Ok(userdata)
            }
            wire::EMPTIED => {
                let id = self.rule(name).map_or(TypeId::of::<()>(), |rule| rule.id);
                let userdata = self.state.heap.new_userdata_of(id, 0, count)?;
                userdata.mark_as_lent();
                Ok(userdata)
            }
            _ => Err(damaged("a userdata has no data")),
        }
    }

    fn make_opaque(&self, mut items: Items) -> Result<Packed> {
        let (name, bytes) = (items.text()?, items.text()?);
        let is_it = |&index: &u32| {
            self.state
                .foreign_type(index)
                .is_some_and(|(own, is_allowed)| is_allowed && own.as_bytes() == name)
        };
        if let (Some(index), Ok(bits)) = (
            (0..self.state.host.types.all.len() as u32).find(is_it),
            bytes.try_into(),
        ) {
            return Ok(Packed::opaque(u64::from_le_bytes(bits), index));
        }
        let rule = self.rule(name)?;
        let index = self.state.host.types.indices.get(&rule.id);
        let bits = rule.codec.and_then(|codec| (codec.read_bits)(bytes));
        let opaque = bits
            .zip(index)
            .map(|(bits, &index)| Packed::opaque(bits, index));
        opaque.ok_or_else(|| {
            mismatch(format!(
                "the type '{}' does not take the bytes that it has",
                shown(name)
            ))
        })
    }

    /// Makes what needs no other object.
    pub(super) fn make_simple(&mut self, id: u32, kind: Kind, mut items: Items<'b>) -> Result<()> {
        self.made[id as usize] = match kind {
            Kind::String => Made::Value(self.state.heap.new_string(items.0)?.into()),
            Kind::Table | Kind::Pairs => Made::Value(self.make_table(id, kind, items)?.into()),
            Kind::Upvalue => Made::Upvalue(self.state.heap.new_upvalue(Packed::NIL)?),
            Kind::Native => self.make_native(items.text()?)?,
            Kind::Named => {
                let value = self.find_named(items.text()?)?;
                require(value.as_userdata().is_none(), "a userdata has no parts")?;
                Made::Value(value)
            }
            Kind::Userdata => Made::Value(self.make_userdata(items)?.into()),
            Kind::Opaque => Made::Value(self.make_opaque(items)?),
            Kind::Thread => Made::Value(self.state.heap.new_thread()?.into()),
            Kind::MainThread => Made::Value(self.state.main_thread.into()),
            Kind::Module => {
                let module =
                    format::decode(items.text()?).map_err(|error| damaged(&error.to_string()))?;
                let (charge, edition) = (
                    Charge::new(self.state.heap.allocator(), module.footprint())?,
                    self.edition(&mut items)?,
                );
                self.modules.insert(id, (Arc::new(module), charge, edition));
                Made::Nothing
            }
            _ => Made::Nothing,
        };
        Ok(())
    }

    pub(super) fn value_type(&self, items: &mut Items) -> Result<ValueType> {
        let kind = *TypeKind::ALL
            .get(items.small::<usize>()?)
            .ok_or_else(|| damaged("a type is of no kind"))?;
        let (depth, is_optional) = (items.small()?, items.flag()?);
        let record = items.optional_id()?.map(|id| self.table(id)).transpose()?;
        require(
            depth <= Type::MAX_DEPTH && (record.is_none() || kind == TypeKind::Record),
            "a type is none",
        )?;
        Ok(ValueType {
            ty: Type {
                kind,
                depth,
                is_optional,
            },
            record,
        })
    }

    fn proto(&mut self, module: u32, index: u32) -> Result<Gc<Proto>> {
        if let Some(&proto) = self.protos.get(&(module, index)) {
            return Ok(proto);
        }
        let loaded = self
            .modules
            .get(&module)
            .filter(|(code, ..)| (index as usize) < code.functions.len());
        let (code, charge, edition) = loaded.ok_or_else(|| damaged("a function has no code"))?;
        let proto = self.state.heap.new_proto(code, index, charge.clone())?;
        edition
            .iter()
            .for_each(|edition| _ = proto.edition.set(edition.clone()));
        self.protos.insert((module, index), proto);
        Ok(proto)
    }

    /// Makes what needs only objects of the first pass.
    pub(super) fn make_composite(
        &mut self,
        id: u32,
        kind: Kind,
        mut items: Items<'b>,
    ) -> Result<()> {
        let value = match kind {
            Kind::Array => {
                let element = self.value_type(&mut items)?;
                self.state.heap.new_array(element, 0)?.into()
            }
            Kind::Closure => {
                let proto = self.proto(items.id()?, items.small()?)?;
                require(
                    usize::from(proto.upvalue_count) <= items.0.len(),
                    "a function lacks upvalues",
                )?;
                let closure = self
                    .state
                    .heap
                    .prepare(crate::object::Closure::size(proto.upvalue_count.into()))?
                    .new_closure(proto)?;
                for slot in closure.upvalues() {
                    slot.set(Some(self.upvalue(items.id()?)?));
                }
                closure.into()
            }
            Kind::NativeClosure => {
                let native = self
                    .node(items.id()?)?
                    .as_native()
                    .ok_or_else(|| damaged("a function has no code"))?;
                let edition = self.edition(&mut items)?;
                let upvalues = vec![Packed::NIL; Iterator::count(items)];
                let closure = self
                    .state
                    .heap
                    .new_native_closure(&mut Some(NativeBody::Static(native)), &upvalues)?;
                closure
                    .tenant_key
                    .set(edition.map_or(0, |it| it.tenant.identity.key));
                closure.into()
            }
            _ => return Ok(()),
        };
        self.made[id as usize] = Made::Value(value);
        Ok(())
    }

    /// A key may be another reference, which is made first.
    pub(super) fn make_reference(&mut self, id: u32) -> Result<()> {
        let mut waiting = vec![id];
        while let Some(&id) = waiting.last() {
            let mut items = self.document.items(id, Kind::Reference)?;
            let (target, mark) = (items.id()?, self.state.heap.pages.new_mark);
            let reference = match (self.upvalue(target), { items }.item()?) {
                (Ok(upvalue), _) => {
                    let ty = self.value_type(&mut items)?;
                    Packed::reference(
                        upvalue.erase(),
                        self.state.heap.selectors.of_variable(ty, mark)?,
                    )
                }
                (_, Item::Node(key))
                    if matches!(self.made.get(key as usize), Some(Made::Nothing)) =>
                {
                    require(
                        waiting.len() < self.made.len(),
                        "a reference is its own key",
                    )?;
                    waiting.push(key);
                    continue;
                }
                (_, key) => {
                    let (object, key) = (self.node(target)?.as_container(), self.value_of(key)?);
                    let parts = object.zip(self.state.heap.make_key(key)?);
                    let (object, key) = parts.ok_or_else(|| damaged("a reference has no place"))?;
                    Packed::reference(object, self.state.heap.selectors.of_key(key, mark)?)
                }
            };
            self.made[id as usize] = Made::Value(reference);
            waiting.pop();
        }
        Ok(())
    }

    /// Gives a userdata its metatable and values, or notes them if it is the VM's own.
    pub(super) fn fill_userdata(&mut self, id: u32, mut items: Items) -> Result<()> {
        let userdata = self
            .node(id)?
            .as_userdata()
            .ok_or_else(|| damaged("a node is no userdata"))?;
        let is_own = items.number()? == wire::BY_NAME;
        let class = items
            .run(2)
            .and_then(|_| self.class(items.optional_id()?))?;
        let values = items.length().and_then(|_| self.values(items))?;
        if is_own {
            self.anchors.push((userdata, class, values));
        } else {
            userdata.class.set(class);
            userdata
                .user_values()
                .iter()
                .zip(values)
                .for_each(|(place, value)| place.set(value));
        }
        Ok(())
    }

    fn fill_array(&mut self, id: u32, mut items: Items) -> Result<()> {
        let array = self
            .node(id)?
            .as_array()
            .ok_or_else(|| damaged("a node is no array"))?;
        let length = items.run(4).and_then(|_| items.length())?;
        let entry_bytes = array.storage().borrow().entry_bytes();
        let Some(entry_bytes) = entry_bytes else {
            array.set_len(length)?;
            for index in 0..length {
                let value = self.value(&mut items)?;
                let value = self.state.heap.admit(array.element, value);
                self.state.heap.set_element(
                    array,
                    index,
                    value.ok_or_else(|| damaged("an element is of the wrong type"))?,
                )?;
            }
            return Ok(());
        };
        let bytes = items.text()?;
        require(
            length.checked_mul(entry_bytes * stride(array.element.ty)) == Some(bytes.len()),
            "an array is cut short",
        )?;
        array.set_len(length)?;
        let mut storage = array.storage().borrow_mut();
        storage.read_bytes(bytes);
        let is_sound = match &*storage {
            Storage::Bytes(list) if array.element.ty.kind == TypeKind::Boolean => {
                list.iter().all(|&byte| byte < 2)
            }
            Storage::U32s(list) => list.iter().all(|&entry| entry as Int >= 0),
            _ => true,
        };
        require(is_sound, "an element is of the wrong type")
    }

    pub(super) fn fill_object(&mut self, id: u32, kind: Kind, mut items: Items) -> Result<()> {
        match kind {
            Kind::Pairs => self.fill_pairs(id, items)?,
            Kind::Array => self.fill_array(id, items)?,
            Kind::Upvalue => {
                let (upvalue, value) = (self.upvalue(id)?, self.value(&mut items)?);
                // An open one has the value of its register.
                if !upvalue.is_open() {
                    upvalue.place().set(value);
                }
                if items.hidden()? != 0 {
                    upvalue.trust.set(crate::object::Trust::Lost);
                }
            }
            Kind::NativeClosure if let Some(closure) = self.node(id)?.as_native_closure() => {
                items.run(3)?;
                for place in closure.upvalues() {
                    place.set(self.value(&mut items)?);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

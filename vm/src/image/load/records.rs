//! Loading the declarations of records, and giving objects their types.

use hashbrown::HashSet;

use super::{Loader, Made, mismatch, shown};
use crate::error::Result;
use crate::exec::MAX_ANCESTORS;
use crate::heap::{Field, Initial, Layouts, RecordSource};
use crate::image::wire::{Item, Items, Kind, TableHead, damaged, require};
use crate::object::{Gc, LayoutId, Str};

fn are_distinct(names: &[Gc<Str>]) -> bool {
    names.len() <= Layouts::MAX_NAMES && names.iter().collect::<HashSet<_>>().len() == names.len()
}

impl Loader<'_, '_> {
    fn declaration_of(&self, id: u32) -> Result<Option<u32>> {
        match self.document.items(id, Kind::Table) {
            Ok(mut items) => Ok(TableHead::read(&mut items)?.declaration),
            Err(_) => Ok(None),
        }
    }

    /// Declares a table if it is a record, after its ancestors.
    pub(super) fn declare(&mut self, id: u32) -> Result<()> {
        let mut lineage = Vec::new();
        let mut next = Some(id);
        while let Some(id) = next
            && let Some(declaration) = self.declaration_of(id)?
        {
            require(
                lineage.len() <= MAX_ANCESTORS,
                "a record has too many ancestors",
            )?;
            let items = self.document.items(declaration, Kind::Declaration)?;
            lineage.push((id, items));
            next = { items }.nth(1).and_then(|parent| {
                if let Item::Node(id) = parent {
                    Some(id)
                } else {
                    None
                }
            });
            if next.is_some_and(|parent| {
                self.table(parent)
                    .is_ok_and(|it| self.state.heap.is_record(it))
            }) {
                break;
            }
        }
        lineage
            .into_iter()
            .rev()
            .try_for_each(|(id, items)| self.declare_one(id, items))
    }

    fn field(&mut self, items: &mut Items) -> Result<Field> {
        Ok(Field {
            name: self.name(items)?,
            ty: self.value_type(items)?,
            initial: match (items.number()?, self.value(items)?) {
                (0, _) => Initial::Zero,
                (1, value) => Initial::Value(value),
                (_, function) => Initial::Computed(function),
            },
            is_transient: items.flag()?,
            overridden_at: items.small()?,
        })
    }

    fn declare_one(&mut self, id: u32, mut items: Items) -> Result<()> {
        let (record, is_prescribed) = (self.table(id)?, self.overlays.contains_key(&id));
        if self.state.heap.is_record(record) && !is_prescribed {
            return Ok(());
        }
        let name = self.name(&mut items)?;
        let parent = items
            .optional_id()?
            .map(|parent| self.table(parent))
            .transpose()?;
        let is_sealed = items.flag()?;
        let source = RecordSource {
            mod_name: if let Item::Text(name) = items.item()? {
                Some(shown(name).into())
            } else {
                None
            },
            file: items.text()?.into(),
            position: (items.small()?, items.small()?),
        };
        let mut fields = Vec::new();
        while !items.is_empty() {
            fields.push(self.field(&mut items)?);
        }
        let heap = &mut self.state.heap;
        let starts_with = |first: &[Field]| {
            first.len() <= fields.len()
                && first
                    .iter()
                    .zip(&fields)
                    .all(|(a, b)| (a.name, a.ty) == (b.name, b.ty))
        };
        if let Some(own) = heap.declaration(record) {
            return match own.parent == parent
                && own.fields.len() == fields.len()
                && starts_with(&own.fields)
            {
                true => Ok(()),
                false => Err(mismatch(format!(
                    "the prescribed record '{}' has other fields",
                    shown(name.bytes())
                ))),
            };
        }
        let inherits = |parent| {
            heap.declaration(parent)
                .is_some_and(|it| it.ancestors.len() < MAX_ANCESTORS && starts_with(&it.fields))
        };
        require(
            parent.is_none_or(inherits),
            "a record does not follow from its parent",
        )?;
        require(
            are_distinct(&fields.iter().map(|field| field.name).collect::<Vec<_>>()),
            "a record has a field twice",
        )?;
        heap.add_declaration(record, name, parent, &fields)?;
        heap.set_sealed(record, is_sealed);
        heap.indexes
            .classes
            .declaration_mut(record.own_class())
            .into_iter()
            .for_each(|it| it.set_source(&source));
        Ok(())
    }

    /// An instance takes a default with no check.
    pub(super) fn check_defaults(&mut self) -> Result<()> {
        self.each(|loader, id, kind, _| {
            let heap = &loader.state.heap;
            let record = (kind == Kind::Table).then(|| loader.table(id)).transpose()?;
            let fields = record.and_then(|it| heap.declaration(it)).map_or(&[][..], |it| &it.fields);
            let is_sound = |field: &Field| !matches!(field.initial, Initial::Value(value) if heap.admit(field.ty, value).is_none());
            require(fields.iter().all(is_sound), "a default is of the wrong type")
        })
    }

    fn make_layout(&mut self, id: u32) -> Result<(LayoutId, bool)> {
        let mut items = self.document.items(id, Kind::Layout)?;
        let record = items
            .optional_id()?
            .map(|record| self.table(record))
            .transpose()?;
        let (is_private, count) = (items.flag()?, items.length()?);
        let names = (0..count)
            .map(|_| self.name(&mut items))
            .collect::<Result<Vec<_>>>()?;
        require(are_distinct(&names), "a table has a name twice")?;
        let heap = &mut self.state.heap;
        let mark = heap.pages.new_mark;
        let layout = match record {
            Some(record) => {
                let root = heap
                    .declaration(record)
                    .map(|it| it.layout)
                    .ok_or_else(|| damaged("an instance has no record"))?;
                let added = names
                    .strip_prefix(heap.layouts.names(root))
                    .ok_or_else(|| damaged("an instance lacks fields"))?;
                added.iter().try_fold(root, |layout, &name| {
                    heap.layouts.extend(layout, name, mark)
                })?
            }
            None if is_private => heap.layouts.private_copy(LayoutId::EMPTY, &names, mark)?,
            None => heap.layouts.for_names(&names, mark)?,
        };
        let is_private = is_private || heap.layouts.is_private(layout);
        self.made[id as usize] = Made::Layout(layout, is_private);
        Ok((layout, is_private))
    }

    /// Gives a table its layout, and a userdata its metatable.
    pub(super) fn give_type(&mut self, id: u32, kind: Kind, mut items: Items) -> Result<()> {
        if kind == Kind::Userdata {
            return self.fill_userdata(id, items);
        }
        let Some(node) = (kind == Kind::Table)
            .then(|| TableHead::read(&mut items))
            .transpose()?
            .and_then(|head| head.layout)
        else {
            return Ok(());
        };
        let (mut layout, is_private) = match self.made.get(node as usize) {
            Some(&Made::Layout(layout, is_private)) => (layout, is_private),
            _ => self.make_layout(node)?,
        };
        let (table, heap) = (self.table_to_fill(id)?, &mut self.state.heap);
        if is_private {
            layout = heap
                .layouts
                .private_copy(layout, &[], heap.pages.new_mark)?;
        }
        table.set_layout(layout, heap.layouts.names(layout).len());
        if heap.layouts.record(layout).is_some() {
            table.set_instance();
        }
        Ok(())
    }
}

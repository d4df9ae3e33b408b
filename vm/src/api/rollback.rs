//! How the host's types take part in snapshots, checksums and images.

use std::any::{Any, TypeId};

use super::{IntoValue, Native, Scope, UserData, Value, Vm};
use crate::error::{Error, Result};
use crate::image::{Catalog, Group, Reach};
use crate::object::Keeping;
use crate::state::{Codec, TypeRule};

/// Appends the bytes that stand for a value.
type ToBytes<T> = fn(&T, &mut Vec<u8>);
type FromBytes<T> = fn(&[u8]) -> Option<T>;

/// How a userdata type takes part in snapshots, checksums and images. See [`UserData::ROLLBACK`].
pub struct Rollback<T> {
    is_shared: bool,
    clone: Option<fn(&T) -> T>,
    bytes: Option<(ToBytes<T>, FromBytes<T>)>,
}

impl<T> Rollback<T> {
    /// While a value of the type is alive, all three are an error.
    pub const fn refused() -> Rollback<T> {
        Rollback {
            is_shared: false,
            clone: None,
            bytes: None,
        }
    }

    /// Its values are no part of the scripts' state, like a texture or a socket. A restore leaves
    /// one as it is, and it is dropped once no snapshot has it. Images know it by its name.
    pub const fn shared() -> Rollback<T> {
        Rollback {
            is_shared: true,
            ..Rollback::refused()
        }
    }

    /// Snapshots clone its values. Checksums and images also need [`Rollback::with_bytes`].
    pub const fn cloned() -> Rollback<T>
    where
        T: Clone + Send,
    {
        Rollback {
            clone: Some(T::clone),
            ..Rollback::refused()
        }
    }

    /// Gives checksums and images the bytes of a value, which must be the same on every machine.
    /// An image may be forged, so `from_bytes` must check what it gets.
    pub const fn with_bytes(
        self,
        to_bytes: fn(&T, &mut Vec<u8>),
        from_bytes: fn(&[u8]) -> Option<T>,
    ) -> Rollback<T>
    where
        T: Send,
    {
        Rollback {
            bytes: Some((to_bytes, from_bytes)),
            ..self
        }
    }
}

impl<T> Rollback<T> {
    pub(super) const fn needs_name(&self) -> bool {
        self.is_shared && self.bytes.is_none()
    }
}

impl<T> std::fmt::Debug for Rollback<T> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Rollback").finish_non_exhaustive()
    }
}

fn codec<T: UserData>() -> Codec {
    fn write<T: UserData>(value: &T, out: &mut Vec<u8>) {
        T::ROLLBACK
            .bytes
            .iter()
            .for_each(|(to_bytes, _)| to_bytes(value, out));
    }
    fn read<T: UserData>(bytes: &[u8]) -> Option<T> {
        T::ROLLBACK.bytes?.1(bytes)
    }
    Codec {
        write: |data, out| {
            data.downcast_ref()
                .into_iter()
                .for_each(|value| write::<T>(value, out))
        },
        read: |bytes| Some(Box::new(read::<T>(bytes)?)),
        write_bits: |bits, out| {
            T::INLINE
                .iter()
                .for_each(|it| write(&(it.from_bits)(bits), out))
        },
        read_bits: |bytes| Some((T::INLINE?.to_bits)(&read(bytes)?)),
    }
}

impl<'s> Scope<'s> {
    /// Gives a host function or a [shared](Rollback::shared) userdata the name by which images know it,
    /// and keeps it alive. One that the host has put among the globals is named after its place anyway.
    pub fn name_for_images(&self, name: &str, value: impl IntoValue<'s>) -> Result<()> {
        self.add_name(name, value.into_value(self)?, false)
    }

    pub(crate) fn add_name(&self, name: &str, value: Value<'s>, is_weak: bool) -> Result<()> {
        if !matches!(value, Value::Function(_) | Value::Userdata(_)) {
            return Err(Error::runtime(
                "only a function or a userdata can have a name",
            ));
        }
        let value = value.within(self)?;
        self.state().host.names.add(name, value, is_weak);
        Ok(())
    }

    pub(crate) fn add_type_rule<T: UserData>(&self) {
        let copy = |data: &dyn Any| {
            Some(Box::new(T::ROLLBACK.clone?(data.downcast_ref()?)) as Box<dyn Any>)
        };
        let rule = TypeRule {
            id: TypeId::of::<T>(),
            name: T::NAME,
            size: size_of::<T>(),
            keeping: match T::ROLLBACK {
                Rollback { clone: Some(_), .. } => Keeping::Copied(copy),
                Rollback {
                    is_shared: true, ..
                } => Keeping::Shared,
                _ => Keeping::Refused,
            },
            codec: T::ROLLBACK.bytes.map(|_| codec::<T>()),
        };
        let types = &mut self.state().host.types;
        if types.rule(rule.id).is_none() {
            types.rules.push(rule);
        }
    }
}

impl Vm {
    pub fn save_image(&mut self, catalog: &Catalog) -> Result<Vec<u8>> {
        self.scope(|_| ());
        self.0.save_image(catalog)
    }

    pub fn load_image(&mut self, catalog: &Catalog, image: &[u8]) -> Result<()> {
        self.scope(|_| ());
        self.0.load_image(catalog, image)
    }

    pub fn checksum(&mut self, catalog: &Catalog) -> Result<u64> {
        self.scope(|_| ());
        self.0.checksum(catalog)
    }

    pub fn describe(&mut self, catalog: &Catalog) -> Result<Vec<u8>> {
        self.scope(|_| ());
        self.0.describe_state(catalog)
    }

    /// The VM's own natives.
    pub fn natives() -> Vec<Group> {
        use super::{builtins::*, lent_function, registry, scheduler, shortcuts, wait};
        let mut harmless: Vec<&Native> = vec![
            &PCALL,
            &XPCALL,
            &RESUME,
            &YIELD,
            &WRAP,
            &WRAPPED,
            &NEXT,
            &IPAIRS_STEP,
            &CONSTRUCT,
            &UNDECLARED,
        ];
        harmless.extend([
            &crate::control::RETIRED,
            &shortcuts::BOUND,
            &lent_function::CALL_LENT,
        ]);
        harmless.extend(
            [&registry::INDEX, &registry::NEW_INDEX]
                .into_iter()
                .chain(scheduler::natives()),
        );
        let continuations = [
            &RETURN_RESULTS,
            &wait::AFTER_SECONDS,
            &wait::AFTER_FRAMES,
            &wait::AFTER_EVENT,
            &wait::AFTER_POLL,
            &scheduler::AFTER_JOIN,
        ];
        let group = |name, reach| move |native| (name, reach, std::slice::from_ref(native));
        let harmless = harmless.into_iter().map(group("vm", Reach::Harmless));
        let all = harmless.chain(continuations.map(group("vm", Reach::Continuation)));
        all.chain([group("members", Reach::Harmless)(&registry::NO_MEMBER)])
            .collect()
    }
}

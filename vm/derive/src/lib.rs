//! Perilune's macros. Internal: use the `perilune` crate, whose guide has examples.
#![forbid(unsafe_code)]

mod attributes;
mod conversions;
mod methods;
mod record;
mod userdata;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

fn expand(
    input: TokenStream,
    derive: fn(&DeriveInput) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    derive(&input)
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Converts a struct to a table, a newtype to its contents, and a variant to its name, or to a table
/// with its name in the field `type`.
///
/// | `#[lua(...)]` | On | Does |
/// | --- | --- | --- |
/// | `name = "x"` | a type, field or variant | Gives it another name in scripts |
/// | `rename_all = "snake_case"` | a type | Renames its fields or variants; also `"camelCase"` and `"kebab-case"` |
/// | `tag = "kind"` | an enum | Puts a variant's name in this field |
/// | `default`, `default = value` | a field | Takes this for nil |
/// | `skip` | a field | Leaves it out, and takes its default |
#[proc_macro_derive(IntoValue, attributes(lua))]
pub fn into_value(input: TokenStream) -> TokenStream {
    expand(input, conversions::into_value)
}

/// The inverse of [`IntoValue`](macro@IntoValue), with the same attributes. An error names the field.
#[proc_macro_derive(FromValue, attributes(lua))]
pub fn from_value(input: TokenStream) -> TokenStream {
    expand(input, conversions::from_value)
}

/// Makes a type a userdata, with its named fields and any [`methods`](macro@methods). Reading a member
/// that it lacks is an error. Reading a field clones it.
///
/// | `#[lua(...)]` | On | Does |
/// | --- | --- | --- |
/// | `name = "x"`, `rename_all = "..."` | the type or a field | As for [`IntoValue`](macro@IntoValue) |
/// | `inline` | a struct of one `u64` or narrower unsigned integer | Makes it an opaque handle, whose field is read-only |
/// | `get`, `set` | a field | Lets scripts only read it, or only set it |
/// | `skip` | a field | Hides it |
#[proc_macro_derive(UserData, attributes(lua))]
pub fn userdata(input: TokenStream) -> TokenStream {
    expand(input, userdata::derive)
}

/// Makes a struct a record, for `Builder::prescribe_record`. It converts to and from instances, and
/// for a struct `Unit` there is a `UnitSlots` with a typed `Slot` for each field.
///
/// It takes the attributes `name`, `rename_all`, `skip` and `default = value`.
#[proc_macro_derive(Record, attributes(lua))]
pub fn record(input: TokenStream) -> TokenStream {
    expand(input, record::derive)
}

/// Gives scripts the functions of an `impl` block, with their doc comments and parameter names.
///
/// A derived `UserData` finds them itself. One written by hand calls `Self::register_methods(registry)`.
/// A function may take a `&Scope`, borrow other userdata as `&T` or `&mut T`, be `async`, and return
/// a `Result` with any error type. One whose name starts with `__` is a metamethod.
///
/// | `#[lua(...)]` | On | Does |
/// | --- | --- | --- |
/// | `name = "x"` | a function | Gives it another name in scripts |
/// | `get`, `set` | a method | Makes it read or set a field, which is named without any `set_` |
/// | `skip` | a function | Hides it |
/// | `app_data` | a parameter `&T` or `&mut T` | Takes the VM's app data of that type, and no argument |
#[proc_macro_attribute]
pub fn methods(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    methods::expand(parse_macro_input!(item as syn::ItemImpl)).into()
}

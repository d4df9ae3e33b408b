//! `UserData`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Result};

use crate::attributes::{Options, doc_of};

fn inline(input: &DeriveInput, fields: &Fields) -> Result<TokenStream> {
    let members: Vec<_> = fields.members().collect();
    let [member] = &members[..] else {
        return Err(Error::new_spanned(
            &input.ident,
            "an inline type is a struct of one unsigned integer",
        ));
    };
    Ok(quote! {
        const INLINE: ::core::option::Option<::perilune::Inline<Self>> = ::core::option::Option::Some(::perilune::Inline::new(
            |this| <u64 as ::core::convert::From<_>>::from(this.#member),
            |bits| Self { #member: bits as _ },
        ));
    })
}

pub fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let options = Options::read(&input.attrs, &["name", "rename_all", "inline", "rollback"])?;
    let fields = match &input.data {
        Data::Struct(data) => &data.fields,
        _ => &Fields::Unit,
    };
    let mut accessors = Vec::new();
    for field in fields {
        let own = Options::read(&field.attrs, &["name", "get", "set", "skip"])?;
        let Some(ident) = field.ident.as_ref().filter(|_| !own.skip) else {
            continue;
        };
        let (name, doc, ty) = (
            own.name_of(ident, &options),
            doc_of(&field.attrs),
            &field.ty,
        );
        let span = proc_macro2::Span::call_site().located_at(ty.span());
        if own.get || !own.set {
            accessors.push(quote_spanned! {span=>
                registry.add_field_method_get(#name, |_, this| ::core::result::Result::Ok(::core::clone::Clone::clone(&this.#ident)));
                registry.document(#name, #doc, &[]);
            });
        }
        // A handle is its bits, so a store would change only a copy.
        if (own.set || !own.get) && !options.inline {
            accessors.push(quote_spanned! {span=>
                registry.add_field_method_set(#name, |_, this, value: #ty| {
                    this.#ident = value;
                    ::core::result::Result::Ok(())
                });
            });
        }
    }
    let inline = options.inline.then(|| inline(input, fields)).transpose()?;
    let rollback = options.rollback.iter();
    let (ident, doc, members) = (&input.ident, doc_of(&input.attrs), fields.members());
    let name = options.name_of(ident, &Options::default());
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        impl #parameters ::perilune::UserData for #ident #arguments #bounds {
            const NAME: &'static str = #name;
            const DOC: &'static str = #doc;
            #inline
            #(const ROLLBACK: ::perilune::Rollback<Self> = #rollback;)*

            fn register(registry: &mut ::perilune::UserDataRegistry<'_, Self>) {
                #[allow(unused_imports)]
                use ::perilune::derive::NoMethods as _;
                registry.reject_unknown_members();
                #(#accessors)*
                Self::register_methods(registry);
            }

            fn visit_handles(&self, _visitor: &mut ::perilune::HandleVisitor<'_>) {
                #[allow(unused_imports)]
                use ::perilune::derive::HoldsNothing as _;
                #(::perilune::derive::Part(&self.#members).show(_visitor);)*
            }
        }
    })
}

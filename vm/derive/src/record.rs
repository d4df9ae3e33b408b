//! `Record`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Error, Fields, Result};

use crate::conversions::{Field, Model};

pub fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let (ident, visibility) = (&input.ident, &input.vis);
    let has_names =
        matches!(&input.data, Data::Struct(data) if matches!(data.fields, Fields::Named(_)));
    if !has_names || !input.generics.params.is_empty() {
        return Err(Error::new_spanned(
            ident,
            "a record is a struct with named fields and no generics",
        ));
    }
    let model = Model::read(input)?;
    let (name, fields): (_, Vec<_>) = (&model.name, model.shapes[0].shown().collect());
    let declarations = fields.iter().map(
        |Field {
             name, ty, options, ..
         }| {
            let spelling = quote!(<#ty as ::perilune::RecordField>::spelling());
            match &options.default {
                Some(Some(default)) => quote!(.field_with_default(#name, #spelling, #default)),
                _ => quote!(.field(#name, #spelling)),
            }
        },
    );
    let members: Vec<_> = fields.iter().map(|field| &field.member).collect();
    let (names, types): (Vec<_>, Vec<_>) =
        fields.iter().map(|field| (&field.name, field.ty)).unzip();
    let docs = names
        .iter()
        .map(|name| format!("The field `{}`.", name.as_deref().unwrap_or_default()));
    let (slots, about) = (
        format_ident!("{ident}Slots"),
        format!("The typed slots of the record `{name}`."),
    );
    let annotation = quote!(fn annotation() -> ::std::string::String { #name.into() });
    let finish = quote!(cx.record(#name)?.construct(cx, ::core::option::Option::Some(fields.table())).map(::perilune::Value::Table));
    let (writer, reader) = (
        model.writer(&finish, Some(annotation.clone())),
        model.reader(Some(annotation)),
    );
    Ok(quote! {
        #writer
        #reader

        #[doc = #about]
        #[derive(Clone, Debug)]
        #[allow(dead_code)]
        #visibility struct #slots {
            #(#[doc = #docs] pub #members: ::perilune::Slot<#types>,)*
        }

        #[automatically_derived]
        impl ::perilune::RecordField for #ident {
            fn spelling() -> ::std::string::String { #name.into() }
        }

        #[automatically_derived]
        impl ::perilune::RecordType for #ident {
            type Slots = #slots;

            fn layout() -> ::perilune::RecordLayout {
                ::perilune::RecordLayout::new(#name) #(#declarations)*
            }

            fn slots(cx: &::perilune::Scope<'_>) -> ::perilune::Result<#slots> {
                #[allow(unused_variables)]
                let record = cx.record(#name)?;
                ::core::result::Result::Ok(#slots { #(#members: record.slot(cx, #names)?,)* })
            }
        }
    })
}

//! `IntoValue` and `FromValue`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Error, Fields, Ident, Lifetime, Member, Result, Type, parse_quote};

use crate::attributes::Options;

pub struct Field<'a> {
    pub member: Member,
    /// The variable that a pattern binds it to.
    binding: Ident,
    /// What scripts call it, unless it is an item.
    pub name: Option<String>,
    pub ty: &'a Type,
    pub options: Options,
}

/// A struct, or one variant of an enum.
pub struct Shape<'a> {
    path: TokenStream,
    /// The name of a variant.
    variant: Option<String>,
    pub fields: Vec<Field<'a>>,
}

pub struct Model<'a> {
    input: &'a DeriveInput,
    pub name: String,
    tag: String,
    pub shapes: Vec<Shape<'a>>,
}

fn read_fields<'a>(fields: &'a Fields, outer: &Options) -> Result<Vec<Field<'a>>> {
    let mut read: Vec<Field> = Vec::new();
    for (index, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
        let allowed: &[&str] = if field.ident.is_some() {
            &["name", "default", "skip"]
        } else {
            &["skip"]
        };
        let options = Options::read(&field.attrs, allowed)?;
        let name = field
            .ident
            .as_ref()
            .map(|ident| options.name_of(ident, outer));
        if name.is_some()
            && !options.skip
            && read
                .iter()
                .any(|other| other.name == name && !other.options.skip)
        {
            return Err(Error::new_spanned(
                field,
                "another field has this name in scripts",
            ));
        }
        read.push(Field {
            member,
            binding: format_ident!("field{index}", span = Span::mixed_site()),
            name,
            ty: &field.ty,
            options,
        });
    }
    Ok(read)
}

impl<'a> Model<'a> {
    pub fn read(input: &'a DeriveInput) -> Result<Model<'a>> {
        let (options, none) = (
            Options::read(&input.attrs, &["name", "rename_all", "tag"])?,
            Options::default(),
        );
        let (tag, ident) = (options.tag.clone().unwrap_or("type".into()), &input.ident);
        let mut shapes = Vec::new();
        match &input.data {
            Data::Struct(data) => shapes.push(Shape {
                path: quote!(#ident),
                variant: None,
                fields: read_fields(&data.fields, &options)?,
            }),
            Data::Enum(data) => {
                for variant in &data.variants {
                    let (own, fields) = (&variant.ident, read_fields(&variant.fields, &none)?);
                    if fields.iter().any(|field| field.name.as_ref() == Some(&tag)) {
                        let advice = format!(
                            "a field is called `{tag}`; pick another `#[lua(tag = \"...\")]`"
                        );
                        return Err(Error::new_spanned(variant, advice));
                    }
                    let variant =
                        Some(Options::read(&variant.attrs, &["name"])?.name_of(own, &options));
                    shapes.push(Shape {
                        path: quote!(#ident::#own),
                        variant,
                        fields,
                    });
                }
            }
            Data::Union(_) => return Err(Error::new_spanned(ident, "a union cannot be converted")),
        }
        let name = options.name_of(ident, &none);
        Ok(Model {
            input,
            name,
            tag,
            shapes,
        })
    }

    /// The heading of an `impl` of a conversion, and the lifetime of its scope: the type's first, if it has any.
    fn heading(
        &self,
        conversion: &TokenStream,
        wrap: fn(TokenStream) -> TokenStream,
    ) -> (TokenStream, Lifetime) {
        let (ident, mut generics) = (&self.input.ident, self.input.generics.clone());
        let own = generics.lifetimes().next().map(|it| it.lifetime.clone());
        let scope = own.unwrap_or_else(|| {
            generics.params.insert(0, parse_quote!('scope));
            parse_quote!('scope)
        });
        for parameter in generics.type_params_mut() {
            parameter.bounds.push(parse_quote!(#conversion<#scope>));
        }
        let ((parameters, _, bounds), (_, arguments, _)) = (
            generics.split_for_impl(),
            self.input.generics.split_for_impl(),
        );
        let ty = wrap(quote!(#ident #arguments));
        (
            quote!(#[automatically_derived] impl #parameters #conversion<#scope> for #ty #bounds),
            scope,
        )
    }

    fn annotation(&self, item: &TokenStream, scope: &Lifetime) -> TokenStream {
        let spell = |shape: &Shape| {
            let types = shape.shown().map(|field| field.ty);
            let types = quote!(#(<#types as #item<#scope>>::item_annotation()),*);
            let tag = shape
                .variant
                .iter()
                .map(|variant| format!("{}: {variant:?}", self.tag));
            let label =
                |(index, field): (usize, &Field)| match (&field.name, &field.options.default) {
                    (Some(name), None) => format!("{name}: \0"),
                    (Some(name), Some(_)) => format!("{name}: \0|nil"),
                    (None, _) => format!("[{}]: \0", index + 1),
                };
            let parts: Vec<_> = tag.chain(shape.shown().enumerate().map(label)).collect();
            let text = match &shape.variant {
                Some(variant) if shape.fields.is_empty() => format!("{variant:?}"),
                _ if shape.newtype().is_some() => "\0".into(),
                _ => format!("{{ {} }}", parts.join(", ")),
            };
            let template = text
                .replace('{', "{{")
                .replace('}', "}}")
                .replace('\0', "{}");
            quote!(::std::format!(#template, #types))
        };
        let (name, count, each) = (&self.name, self.shapes.len(), self.shapes.iter().map(spell));
        quote! {
            fn annotation() -> ::std::string::String {
                ::perilune::derive::annotation(#name, || {
                    let each: [::std::string::String; #count] = [#(#each),*];
                    each.join("|")
                })
            }
        }
    }

    /// Implements `IntoValue`. `finish` is an expression that makes the result of `fields`.
    pub fn writer(&self, finish: &TokenStream, annotation: Option<TokenStream>) -> TokenStream {
        let (conversion, item) = (quote!(::perilune::IntoValue), quote!(::perilune::IntoItem));
        let (heading, scope) = self.heading(&conversion, |ty| ty);
        let (boxed, _) = self.heading(&conversion, |ty| quote!(::std::boxed::Box<#ty>));
        let arms = self
            .shapes
            .iter()
            .map(|shape| shape.write(&self.tag, finish));
        let annotation = annotation.unwrap_or_else(|| self.annotation(&item, &scope));
        let (ident, (_, arguments, _)) = (&self.input.ident, self.input.generics.split_for_impl());
        let signature = quote!(fn into_value(self, cx: &::perilune::Scope<#scope>) -> ::perilune::Result<::perilune::Value<#scope>>);
        quote! {
            #heading {
                #signature { match self { #(#arms)* } }
                #annotation
            }
            #boxed {
                #signature { #conversion::into_value(*self, cx) }
                fn annotation() -> ::std::string::String { <#ident #arguments as #conversion<#scope>>::annotation() }
            }
        }
    }

    /// Implements `FromValue`.
    pub fn reader(&self, annotation: Option<TokenStream>) -> TokenStream {
        let (conversion, item) = (quote!(::perilune::FromValue), quote!(::perilune::FromItem));
        let (heading, scope) = self.heading(&conversion, |ty| ty);
        let (boxed, _) = self.heading(&conversion, |ty| quote!(::std::boxed::Box<#ty>));
        let (name, tag) = (&self.name, &self.tag);
        let (bodies, indices) = (
            self.shapes.iter().map(|shape| shape.read(name, tag)),
            0..self.shapes.len(),
        );
        let (body, natural) = match &self.shapes[..] {
            [shape] if shape.variant.is_none() => {
                let natural = if shape.newtype().is_some() {
                    quote!(_)
                } else {
                    quote!(::perilune::Value::Table(_))
                };
                (shape.read(name, tag), natural)
            }
            shapes => {
                let variants = shapes.iter().map(|shape| &shape.variant);
                let body = quote! {
                    match ::perilune::derive::variant(cx, value, #name, #tag, &[#(#variants),*])? {
                        #(#indices => #bodies)*
                        _ => ::core::unreachable!(),
                    }
                };
                (
                    body,
                    quote!(::perilune::Value::Table(_) | ::perilune::Value::Str(_)),
                )
            }
        };
        let annotation = annotation.unwrap_or_else(|| self.annotation(&item, &scope));
        let (ident, (_, arguments, _)) = (&self.input.ident, self.input.generics.split_for_impl());
        let own = quote!(<#ident #arguments as #conversion<#scope>>);
        let signature = quote!(fn from_value(value: ::perilune::Value<#scope>, cx: &::perilune::Scope<#scope>) -> ::perilune::Result<Self>);
        quote! {
            #heading {
                #signature { cx.descend(|| #body) }
                fn is_natural(value: ::perilune::Value<#scope>) -> bool { ::core::matches!(value, #natural) }
                #annotation
            }
            #boxed {
                #signature { #own::from_value(value, cx).map(::std::boxed::Box::new) }
                fn is_natural(value: ::perilune::Value<#scope>) -> bool { #own::is_natural(value) }
                fn annotation() -> ::std::string::String { #own::annotation() }
            }
        }
    }
}

impl Shape<'_> {
    pub fn shown(&self) -> impl Iterator<Item = &Field<'_>> {
        self.fields.iter().filter(|field| !field.options.skip)
    }

    /// The one unnamed field of a struct, which stands for it.
    fn newtype(&self) -> Option<&Field<'_>> {
        let is_newtype = self.variant.is_none() && self.shown().count() == 1;
        self.shown()
            .next()
            .filter(|field| is_newtype && field.name.is_none())
    }

    /// A match arm that converts it.
    fn write(&self, tag: &str, finish: &TokenStream) -> TokenStream {
        let (path, members, bindings) = (
            &self.path,
            self.shown().map(|it| &it.member),
            self.shown().map(|it| &it.binding),
        );
        let pattern = quote!(#path { #(#members: #bindings,)* .. });
        if let Some(Field { binding, .. }) = self.newtype() {
            return quote!(#pattern => ::perilune::IntoItem::into_item(#binding, cx),);
        } else if let (Some(variant), true) = (&self.variant, self.fields.is_empty()) {
            return quote!(#pattern => ::perilune::IntoValue::into_value(#variant, cx),);
        }
        let stores =
            self.shown()
                .zip(1_usize..)
                .map(|(Field { name, binding, .. }, key)| match name {
                    Some(name) => quote!(fields.set(#name, #binding)?;),
                    None => quote!(fields.set_item(#key, #binding)?;),
                });
        let (variant, items) = (
            self.variant.iter(),
            self.shown().filter(|it| it.name.is_none()).count(),
        );
        let names = self.shown().count() - items + variant.len();
        quote!(#pattern => {
            let fields = ::perilune::derive::Fields::new(cx, #items, #names)?;
            #(fields.set(#tag, #variant)?;)*
            #(#stores)*
            #finish
        })
    }

    /// A block that makes it of `value`.
    fn read(&self, of: &str, tag: &str) -> TokenStream {
        let known: Vec<_> = self
            .shown()
            .filter_map(|it| it.name.as_deref())
            .chain(self.variant.as_ref().map(|_| tag))
            .collect();
        let mut keys = 1_usize..;
        let loads = self.fields.iter().map(|Field { member, name, options, .. }| {
            let default = options.default_value();
            let value = match name {
                _ if options.skip => default,
                _ if self.newtype().is_some() => quote!(::perilune::FromItem::from_item(value, cx)?),
                Some(name) if options.default.is_some() => quote!(fields.get(#name, &[#(#known),*], ::core::option::Option::Some(|| #default))?),
                Some(name) => quote!(fields.get(#name, &[#(#known),*], ::core::option::Option::None)?),
                None => {
                    let key = keys.next();
                    quote!(fields.item(#key)?)
                }
            };
            quote!(#member: #value)
        });
        let (path, loads) = (&self.path, loads.collect::<Vec<_>>());
        let expected = self
            .variant
            .as_ref()
            .map_or(of.into(), |variant| format!("table for {of} '{variant}'"));
        let is_bare = self.newtype().is_some() || self.variant.is_some() && self.fields.is_empty();
        let open = (!is_bare).then(|| quote!(#[allow(unused_variables)] let fields = ::perilune::derive::Fields::of(cx, value, #expected)?;));
        quote!({ #open ::core::result::Result::Ok(#path { #(#loads),* }) })
    }
}

pub fn into_value(input: &DeriveInput) -> Result<TokenStream> {
    let finish = quote!(::core::result::Result::Ok(::perilune::Value::Table(
        fields.table()
    )));
    Ok(Model::read(input)?.writer(&finish, None))
}

pub fn from_value(input: &DeriveInput) -> Result<TokenStream> {
    Ok(Model::read(input)?.reader(None))
}

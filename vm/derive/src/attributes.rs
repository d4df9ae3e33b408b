//! Reading `#[lua(...)]` and doc comments.

use heck::{ToKebabCase, ToLowerCamelCase, ToSnakeCase};
use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Expr, Ident, Lit, LitStr, Meta, Result, Token};

#[derive(Default)]
pub struct Options {
    pub name: Option<String>,
    pub rename_all: Option<fn(&str) -> String>,
    pub tag: Option<String>,
    /// `Some(None)` stands for the type's own default.
    pub default: Option<Option<Expr>>,
    pub rollback: Option<Expr>,
    pub skip: bool,
    pub get: bool,
    pub set: bool,
    pub inline: bool,
    pub app_data: bool,
}

impl Options {
    /// Any key that is not `allowed` is an error.
    pub fn read(attributes: &[Attribute], allowed: &[&str]) -> Result<Options> {
        let mut options = Options::default();
        for attribute in attributes.iter().filter(|it| it.path().is_ident("lua")) {
            attribute.parse_nested_meta(|meta| {
                let key = meta
                    .path
                    .get_ident()
                    .map(Ident::to_string)
                    .unwrap_or_default();
                let text = || meta.value()?.parse::<LitStr>().map(|text| text.value());
                match key.as_str() {
                    key if !allowed.contains(&key) => {
                        return Err(
                            meta.error(format!("expected one of `{}`", allowed.join("`, `")))
                        );
                    }
                    "name" => options.name = Some(text()?),
                    "tag" => options.tag = Some(text()?),
                    "rename_all" => {
                        options.rename_all = Some(match text()?.as_str() {
                            "snake_case" => str::to_snake_case,
                            "camelCase" => str::to_lower_camel_case,
                            "kebab-case" => str::to_kebab_case,
                            _ => {
                                return Err(meta.error(
                                    "expected \"snake_case\", \"camelCase\" or \"kebab-case\"",
                                ));
                            }
                        })
                    }
                    "default" if meta.input.peek(Token![=]) => {
                        options.default = Some(Some(meta.value()?.parse()?))
                    }
                    "default" => options.default = Some(None),
                    "rollback" => options.rollback = Some(meta.value()?.parse()?),
                    "skip" => options.skip = true,
                    "get" => options.get = true,
                    "set" => options.set = true,
                    "inline" => options.inline = true,
                    _ => options.app_data = true,
                }
                Ok(())
            })?;
        }
        Ok(options)
    }

    /// What scripts call the item `ident`, which is part of one with the options `outer`.
    pub fn name_of(&self, ident: &Ident, outer: &Options) -> String {
        let own = ident.unraw().to_string();
        let renamed = outer.rename_all.map(|rename| rename(&own));
        self.name.clone().or(renamed).unwrap_or(own)
    }

    /// An expression for the value that a field takes if it is given none.
    pub fn default_value(&self) -> TokenStream {
        match &self.default {
            Some(Some(Expr::Lit(text))) if matches!(text.lit, Lit::Str(_)) => {
                quote!(::core::convert::Into::into(#text))
            }
            Some(Some(value)) => quote!(#value),
            _ => quote!(::core::default::Default::default()),
        }
    }
}

pub fn doc_of(attributes: &[Attribute]) -> String {
    let line = |attribute: &Attribute| match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => match &pair.value {
            Expr::Lit(syn::ExprLit {
                lit: Lit::Str(text),
                ..
            }) => Some(text.value()),
            _ => None,
        },
        _ => None,
    };
    let lines: Vec<_> = attributes.iter().filter_map(line).collect();
    let unindented: Vec<_> = lines
        .iter()
        .map(|line| line.strip_prefix(' ').unwrap_or(line))
        .collect();
    unindented.join("\n").trim().into()
}

//! The attribute `methods`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, FnArg, ImplItem, ImplItemFn, ItemImpl, Pat, Result, ReturnType, Type};

use crate::attributes::{Options, doc_of};

#[derive(Clone, Copy, PartialEq)]
enum This {
    Absent,
    Shared,
    Exclusive,
    Cloned,
}

/// How a closure gets the parameters of a function, and passes them on.
#[derive(Default)]
struct Parameters {
    names: Vec<String>,
    patterns: Vec<TokenStream>,
    types: Vec<TokenStream>,
    passed: Vec<TokenStream>,
}

fn last_name(ty: &Type) -> String {
    match ty {
        Type::Path(path) => path
            .path
            .segments
            .last()
            .map_or(String::new(), |it| it.ident.to_string()),
        _ => String::new(),
    }
}

impl Parameters {
    fn add(&mut self, parameter: &syn::PatType, is_async: bool) -> Result<()> {
        let is_app_data = Options::read(&parameter.attrs, &["app_data"])?.app_data;
        let own = format_ident!("arg{}", self.names.len() + 1, span = Span::mixed_site());
        // Types are inferred where they can be, since they may name the function's own lifetimes.
        let (pattern, ty, passed) = match &*parameter.ty {
            Type::Reference(_) if is_async => {
                return Err(Error::new_spanned(
                    parameter,
                    "a future cannot borrow; take an owned value or an `AsyncScope`",
                ));
            }
            Type::Reference(to) if is_app_data || last_name(&to.elem) == "Scope" => {
                self.passed
                    .push(match (is_app_data, to.mutability, &to.elem) {
                        (false, ..) => quote!(_cx),
                        (true, Some(_), ty) => quote!(&mut *_cx.app_data_mut::<#ty>()?),
                        (true, None, ty) => quote!(&*_cx.app_data_ref::<#ty>()?),
                    });
                return Ok(());
            }
            _ if is_app_data => {
                return Err(Error::new_spanned(
                    parameter,
                    "app data is taken as `&T` or `&mut T`",
                ));
            }
            ty if last_name(ty) == "AsyncScope" => {
                self.passed.push(quote!(_cx.async_scope()));
                return Ok(());
            }
            Type::Reference(to) => match &*to.elem {
                Type::Slice(slice) if last_name(&slice.elem) != "u8" => {
                    (quote!(#own), quote!(::std::vec::Vec<_>), quote!(&#own))
                }
                Type::Slice(_) => (quote!(#own), quote!(&[u8]), quote!(#own)),
                ty if last_name(ty) == "str" => (quote!(#own), quote!(&str), quote!(#own)),
                ty if to.mutability.is_some() => (
                    quote!(mut #own),
                    quote!(::perilune::UserDataRefMut<#ty>),
                    quote!(&mut *#own),
                ),
                ty => (
                    quote!(#own),
                    quote!(::perilune::UserDataRef<#ty>),
                    quote!(&*#own),
                ),
            },
            _ => (quote!(#own), quote!(_), quote!(#own)),
        };
        self.names.push(match &*parameter.pat {
            Pat::Ident(name) => name
                .ident
                .unraw()
                .to_string()
                .trim_start_matches('_')
                .into(),
            _ => own.to_string(),
        });
        self.patterns.push(pattern);
        self.types.push(ty);
        self.passed.push(passed);
        Ok(())
    }
}

fn register(function: &ImplItemFn) -> Result<TokenStream> {
    let (signature, options) = (
        &function.sig,
        Options::read(&function.attrs, &["name", "get", "set", "skip"])?,
    );
    if options.skip {
        return Ok(TokenStream::new());
    }
    let (ident, is_async) = (&signature.ident, signature.asyncness.is_some());
    let (mut this, mut parameters) = (This::Absent, Parameters::default());
    for input in &signature.inputs {
        match input {
            FnArg::Typed(parameter) => parameters.add(parameter, is_async)?,
            FnArg::Receiver(receiver) => {
                let words: Vec<_> = receiver
                    .to_token_stream()
                    .into_iter()
                    .map(|it| it.to_string())
                    .collect();
                let has = |word: &str| words.iter().any(|it| it == word);
                let passed;
                (this, passed) = match (has("&"), has("mut")) {
                    (true, _) if is_async => {
                        return Err(Error::new_spanned(
                            receiver,
                            "a future cannot borrow; take `self`, which is a clone",
                        ));
                    }
                    (true, true) => (This::Exclusive, quote!(this)),
                    (true, false) => (This::Shared, quote!(this)),
                    (false, _) => (This::Cloned, quote!(::core::clone::Clone::clone(this))),
                };
                parameters.passed.push(passed);
            }
        }
    }
    let Parameters {
        names,
        patterns,
        types,
        passed,
    } = parameters;
    let is_fallible =
        matches!(&signature.output, ReturnType::Type(_, ty) if last_name(ty) == "Result");
    let finish = |results: TokenStream| match is_fallible {
        true => quote!(#results.map_err(::perilune::Error::external)),
        false => quote!(::core::result::Result::Ok(#results)),
    };
    let call = quote!(Self::#ident(#(#passed),*));
    let body = if is_async {
        let results = finish(quote!(future.await));
        quote!({
            let future = #call;
            ::core::result::Result::Ok(::perilune::Wait::future(async move { #results }))
        })
    } else {
        finish(call)
    };
    let (mut name, doc) = (
        options.name_of(ident, &Options::default()),
        doc_of(&function.attrs),
    );
    let args = quote!((#(#patterns,)*): (#(#types,)*));
    let is_method = this != This::Absent && !is_async;
    let (add, inputs) = match (name.starts_with("__"), this) {
        _ if options.get && is_method && this != This::Exclusive && names.is_empty() => {
            ("add_field_method_get", quote!(this))
        }
        _ if options.set && is_method && names.len() == 1 => {
            name = name
                .strip_prefix("set_")
                .filter(|_| options.name.is_none())
                .unwrap_or(&name)
                .into();
            ("add_field_method_set", quote!(this, #(#patterns: #types)*))
        }
        _ if options.get || options.set => {
            let advice = "a getter takes `&self` and no argument, a setter takes `self` and one, and neither is `async`";
            return Err(Error::new_spanned(signature, advice));
        }
        (false, This::Absent) => ("add_function", args),
        (true, This::Absent) => ("add_meta_function", args),
        (false, This::Exclusive) => ("add_method_mut", quote!(this, #args)),
        (true, This::Exclusive) => ("add_meta_method_mut", quote!(this, #args)),
        (false, _) => ("add_method", quote!(this, #args)),
        (true, _) => ("add_meta_method", quote!(this, #args)),
    };
    let (add, conditions) = (
        format_ident!("{add}"),
        function.attrs.iter().filter(|it| it.path().is_ident("cfg")),
    );
    let added = quote_spanned!(signature.span()=> #add);
    let documented =
        (!options.set).then(|| quote!(registry.document(#name, #doc, &[#(#names),*]);));
    Ok(quote!(#(#conditions)* {
        registry.#added(#name, |_cx, #inputs| #body);
        #documented
    }))
}

pub fn expand(mut block: ItemImpl) -> TokenStream {
    let mut registrations = Vec::new();
    for item in &mut block.items {
        let ImplItem::Fn(function) = item else {
            continue;
        };
        // The block stays whatever is wrong with it, so that one mistake gives one error.
        registrations.push(register(function).unwrap_or_else(Error::into_compile_error));
        function.attrs.retain(|it| !it.path().is_ident("lua"));
        for input in &mut function.sig.inputs {
            if let FnArg::Typed(parameter) = input {
                parameter.attrs.retain(|it| !it.path().is_ident("lua"));
            }
        }
    }
    let (ty, (parameters, _, bounds)) = (&block.self_ty, block.generics.split_for_impl());
    quote! {
        #block

        impl #parameters #ty #bounds {
            /// Adds the functions of the block that has `#[perilune::methods]`.
            #[allow(clippy::unit_arg, clippy::clone_on_copy)]
            pub(crate) fn register_methods(registry: &mut ::perilune::UserDataRegistry<'_, Self>) {
                #(#registrations)*
            }
        }
    }
}

//! Where the command looks for modules besides a program's own folder. Every tool looks in these places.

use std::path::PathBuf;

use perilune::{Lua, Str, Table};

use super::failure::Outcome;

/// Has `require`, and so each import, look in `folders` too.
pub fn extend_path(lua: &mut Lua, folders: &[PathBuf]) -> Outcome {
    if folders.is_empty() {
        return Ok(());
    }
    Ok(lua.scope(|cx| {
        let package: Table = cx.global("package")?;
        let mut path = package.field::<Str>(cx, "path")?.to_vec();
        for folder in folders {
            for template in ["?.lua", "?/init.lua", "?/main.lua"] {
                path.push(b';');
                path.extend(folder.join(template).as_os_str().as_encoded_bytes());
            }
        }
        package.set_field(cx, "path", cx.str(path)?)
    })?)
}

/// The folders of `package.path`.
pub fn installed_folders() -> Outcome<Vec<PathBuf>> {
    let path = Lua::new()?.scope(|cx| {
        let path: Str = cx.global::<Table>("package")?.field(cx, "path")?;
        Ok::<_, perilune::Error>(String::from_utf8_lossy(&path).into_owned())
    })?;
    Ok(path
        .split(';')
        .filter_map(|template| template.strip_suffix("?.lua"))
        .map(PathBuf::from)
        .collect())
}

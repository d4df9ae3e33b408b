//! Every link in the manual leads to a file, and to a heading if it names one.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{BrokenLink, Event, LinkType, Options, Parser, Tag, TagEnd};

fn pages(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), entry.file_name().into_string().unwrap());
        if entry.file_type().unwrap().is_dir()
            && !name.starts_with('.')
            && !["target", "node_modules"].contains(&&name[..])
        {
            pages(&path, found);
        } else if name.ends_with(".md") {
            found.push(path);
        }
    }
}

/// The anchors that GitHub gives the headings.
fn anchors(text: &str) -> HashSet<String> {
    let (mut anchors, mut heading) = (HashSet::new(), None::<String>);
    for event in Parser::new_ext(text, Options::ENABLE_TABLES) {
        match (event, &mut heading) {
            (Event::Start(Tag::Heading { .. }), _) => heading = Some(String::new()),
            (Event::Text(text) | Event::Code(text), Some(heading)) => heading.push_str(&text),
            (Event::End(TagEnd::Heading(_)), Some(words)) => {
                let mut anchor = words.to_lowercase().replace(' ', "-");
                anchor.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
                let numbered = (1..).map(|number| format!("{anchor}-{number}"));
                let free = [anchor.clone()]
                    .into_iter()
                    .chain(numbered)
                    .find(|it| !anchors.contains(it));
                anchors.extend(free);
                heading = None;
            }
            _ => {}
        }
    }
    anchors
}

/// How many links the page has, and those that are broken.
fn broken(page: &Path, text: &str) -> (usize, Vec<String>) {
    let undefined = |link: BrokenLink<'_>| {
        (link.link_type == LinkType::Reference)
            .then(|| (format!("[{}]", link.reference).into(), "".into()))
    };
    let events =
        Parser::new_with_broken_link_callback(text, Options::ENABLE_TABLES, Some(undefined));
    let targets: Vec<String> = events
        .filter_map(|event| match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                Some(dest_url.into_string())
            }
            Event::Html(html) | Event::InlineHtml(html) => {
                Some(html.split_once(" src=\"")?.1.split('"').next()?.into())
            }
            _ => None,
        })
        .filter(|target| !target.contains("://"))
        .collect();
    let is_broken = |target: &&String| {
        let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
        let path = if file.is_empty() {
            page.into()
        } else {
            page.with_file_name(file)
        };
        !path.exists()
            || !anchor.is_empty()
                && !anchors(&fs::read_to_string(path).unwrap_or_default()).contains(anchor)
    };
    (
        targets.len(),
        targets.iter().filter(is_broken).cloned().collect(),
    )
}

#[test]
fn every_link_leads_somewhere() {
    let (root, mut found) = (Path::new(env!("CARGO_MANIFEST_DIR")), Vec::new());
    let sample = "[a](spec/mods.md#load-order) [b](spec/mods.md#no-such) [c](gone.md) `[d](code.md)` <img src=\"no.png\">";
    assert_eq!(
        broken(&root.join("README.md"), sample).1,
        ["spec/mods.md#no-such", "gone.md", "no.png"]
    );
    pages(root, &mut found);
    let (mut links, mut faults) = (0, Vec::new());
    for page in found {
        let (count, targets) = broken(&page, &fs::read_to_string(&page).unwrap());
        links += count;
        faults.extend(
            targets
                .iter()
                .map(|target| format!("{}: {target}", page.display())),
        );
    }
    assert!(
        links > 100 && faults.is_empty(),
        "of {links} links:\n{}",
        faults.join("\n")
    );
}

#[test]
fn the_readme_lists_every_page() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (readme, mut found) = (
        fs::read_to_string(root.join("README.md")).unwrap(),
        Vec::new(),
    );
    pages(&root.join("spec"), &mut found);
    found.retain(|page| {
        !readme.contains(&format!("(spec/{})", page.file_name().unwrap().display()))
    });
    assert_eq!(found, [] as [PathBuf; 0]);
}

//! The objects that are alive, and how each is reached. This finds what the collector would, but
//! changes nothing, and says what each reference is.

use hashbrown::{HashMap, HashSet};

use crate::heap::{Cursor, Heap, Initial, Weakness};
use crate::object::{ClassId, Gc, Header, Packed, Proto, Table, Thread, View};
use crate::state::State;

/// The root of what open scopes hold.
pub const IN_USE: &str = "call of the host";

/// Why one object keeps another alive.
#[derive(Clone, Copy)]

pub enum Edge {
    /// The VM or the host does, for this reason.
    Root(&'static str),
    /// It is the value under this key or index.
    Value(Packed),
    /// It is the upvalue of that number in a closure of this prototype.
    Upvalue(Gc<Proto>, usize),
    /// It is the value of an upvalue.
    Contents,
    /// It is at this index of a thread's stack.
    Stack(Gc<Thread>, usize),
    /// Anything else, such as "metatable".
    Other(&'static str),
}

pub struct Node {
    pub object: Gc<Header>,
    /// The index of the node before it on a shortest path from the roots.
    pub parent: Option<u32>,
    pub edge: Edge,
}

fn table_edges(heap: &Heap, table: Gc<Table>, visit: &mut impl FnMut(Edge, Packed, Packed)) {
    let weakness = Weakness::of(heap, table);
    let (has_weak_keys, has_weak_values) =
        weakness.map_or((false, false), |it| (it.keys, it.values));
    let (mut cursor, owed) = (Cursor::START, heap.owed.get());
    while let Some((key, value, next)) = heap.advance(table, cursor) {
        let is_weak_key = has_weak_keys && key.as_str().is_none();
        if !has_weak_values || value.as_str().is_some() {
            let needed = if is_weak_key { key } else { Packed::NIL };
            visit(Edge::Value(key), value, needed);
        }
        if !is_weak_key {
            visit(Edge::Other("key"), key, Packed::NIL);
        }
        cursor = next;
    }
    heap.owed.set(owed);
    let Some(declaration) = heap.declaration(table) else {
        return;
    };
    let records = declaration.fields.iter().map(|field| field.ty.record);
    for record in records.chain([declaration.parent]).flatten() {
        visit(Edge::Other("declaration"), record.into(), Packed::NIL);
    }
    for field in &declaration.fields {
        if let Initial::Value(value) | Initial::Computed(value) = field.initial {
            visit(Edge::Other("default"), value, Packed::NIL);
        }
    }
}

impl State {
    fn class_table(&self, class: ClassId) -> Packed {
        let metatable = self.heap.indexes.classes.metatable(class);
        metatable.map_or(Packed::NIL, Packed::from)
    }

    /// Shows `visit` each object that this one refers to, with any weak key that must be alive too.
    pub fn each_edge(
        &self,
        object: Gc<Header>,
        mut visit: impl FnMut(Edge, Gc<Header>, Option<Gc<Header>>),
    ) {
        let mut value = |edge, value: Packed, needed: Packed| {
            if let Some(target) = value.as_object() {
                visit(edge, target, needed.as_object());
            }
        };
        let (nil, other) = (Packed::NIL, Edge::Other);
        match object.view() {
            View::Leaf => {}
            View::Table(table) => {
                table_edges(&self.heap, table, &mut value);
                value(other("metatable"), self.class_table(table.class.get()), nil);
            }
            View::Upvalue(upvalue) => value(Edge::Contents, upvalue.place().get(), nil),
            View::NativeClosure(closure) => {
                (closure.upvalues().iter()).for_each(|it| value(other("upvalue"), it.get(), nil));
            }
            View::Userdata(userdata) => {
                for place in userdata.user_values() {
                    value(other("user value"), place.get(), nil);
                }
                value(
                    other("metatable"),
                    self.class_table(userdata.class.get()),
                    nil,
                );
                if userdata.may_hold_handles() {
                    let handles = &self.host.handles;
                    handles.search(userdata, |_, held| value(other("handle"), held, nil));
                }
            }
            View::Array(array) => {
                let record = array.element.record.map_or(nil, Packed::from);
                value(other("record"), record, nil);
                // Only packed elements are ever lent out.
                if let Ok(storage) = array.storage().try_borrow() {
                    for (&element, index) in storage.values().iter().zip(1..) {
                        value(Edge::Value(Packed::int(index)), element, nil);
                    }
                }
            }
            View::Thread(thread) => {
                let stack = &thread.stack;
                for (index, place) in stack.values().iter().enumerate().take(stack.live_end()) {
                    value(Edge::Stack(thread, index), place.get(), nil);
                }
                for frame in stack.frames() {
                    value(other("call"), frame.callee().value(), nil);
                }
                value(other("error"), thread.error.get(), nil);
                let resumer = thread.resumer.get().map_or(nil, Packed::from);
                value(other("resumer"), resumer, nil);
                let hook = thread.hook.borrow().as_ref().map_or(nil, |it| it.function);
                value(other("hook"), hook, nil);
            }
            View::Closure(closure) => {
                for (index, upvalue) in closure.upvalues().iter().enumerate() {
                    if let Some(upvalue) = upvalue.get() {
                        visit(Edge::Upvalue(closure.proto, index), upvalue.erase(), None);
                    }
                }
                visit(other("code"), closure.proto.erase(), None);
            }
            View::Proto(proto) => {
                value(other("records"), proto.known_records.get(), nil);
                let Some(linked) = proto.linked() else {
                    return;
                };
                (linked.constants.iter()).for_each(|it| value(other("constant"), it.get(), nil));
                for child in linked.children.iter().filter_map(|child| child.get()) {
                    visit(other("code"), child.erase(), None);
                }
            }
        }
    }

    /// The roots in groups. What one group reaches gets no path from a later one, whose names say less.
    fn root_groups(&self) -> [Vec<(&'static str, Packed)>; 4] {
        let mut first = vec![
            ("registry", self.registry.into()),
            ("prescribed records", self.prescribed.into()),
            ("main thread", self.main_thread.into()),
            ("running coroutine", self.thread.into()),
        ];
        self.schedule.trace(|it| first.push(("scheduler", it)));
        let host = &self.host;
        let classes = (self.type_classes.iter().copied())
            .chain(host.types.all.iter().map(|it| it.class))
            .map(|class| ("metatable of a type", self.class_table(class)));
        let journal = host.journal.iter().flat_map(|journal| &journal.roots);
        let in_use = host.roots.iter().chain(journal).copied();
        let in_use = in_use.chain(host.foreign.roots());
        let held = host.handles.held().map(|it| ("handle of the host", it));
        [
            vec![("_G", self.globals.into())],
            first,
            held.chain(classes).collect(),
            in_use.map(|it| (IN_USE, it)).collect(),
        ]
    }

    /// Every object that can be reached. A node comes after its parent. All are alive until the
    /// collector next runs.
    pub fn reachable(&self) -> Vec<Node> {
        let mut search = Search::default();
        let mut done = 0;
        for group in self.root_groups() {
            for (name, value) in group {
                if let Some(object) = value.as_object() {
                    search.add(object, None, Edge::Root(name));
                }
            }
            while let Some(object) = search.nodes.get(done).map(|node| node.object) {
                let parent = Some(done as u32);
                self.each_edge(object, |edge, object, needed| match needed {
                    Some(key) if !search.seen.contains(&key.address()) => {
                        let waiting = search.waiting.entry(key.address()).or_default();
                        waiting.push(Node {
                            object,
                            parent,
                            edge,
                        });
                    }
                    _ => search.add(object, parent, edge),
                });
                for node in search.waiting.remove(&object.address()).unwrap_or_default() {
                    search.add(node.object, node.parent, node.edge);
                }
                done += 1;
            }
        }
        search.nodes
    }
}

#[derive(Default)]
struct Search {
    nodes: Vec<Node>,
    seen: HashSet<usize>,
    /// By the address of a weak key that has not been reached, its values.
    waiting: HashMap<usize, Vec<Node>>,
}

impl Search {
    fn add(&mut self, object: Gc<Header>, parent: Option<u32>, edge: Edge) {
        if self.seen.insert(object.address()) {
            self.nodes.push(Node {
                object,
                parent,
                edge,
            });
        }
    }
}

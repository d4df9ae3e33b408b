//! All tests of the command and the public API, in one binary so that it links once.

mod blocks;
mod budgets;
mod bulk_data;
mod check;
mod collector;
mod command;
mod diagnostics;
mod dispatch;
mod generated;
mod geometry;
mod golden;
mod host;
mod host_data;
mod host_errors;
mod host_functions;
mod host_output;
mod host_safety;
#[cfg(feature = "serde")]
mod host_serde;
mod host_types;
mod import_cycles;
mod layers;
mod limits;
mod manual;
mod math;
mod mod_manifests;
mod mods;
mod mutation;
mod process;
mod profile;
mod profile_tool;
mod record_programs;
mod records;
mod reloading;
mod saving;
mod scheduler;
mod scripts;
#[cfg(feature = "serde")]
mod serde_model;
mod shipping;
mod steps;
mod support;
mod tool_files;
mod waiting;

//! All that a game needs to run its scripts under `ggrs`.

use std::collections::BTreeMap;

use ggrs::{Config, Frame, GgrsRequest, PredictRepeatLast};
use perilune::{Error, Lua, Result, Snapshot, load};

const FRAME_SECONDS: f64 = 1.0 / 60.0;

#[derive(Debug)]
pub struct Duel;

impl Config for Duel {
    type Input = u8;
    type InputPredictor = PredictRepeatLast;
    type State = Snapshot;
    type Address = usize;
}

pub struct Game {
    pub lua: Lua,
    /// The latest checksum of each frame.
    pub checksums: BTreeMap<Frame, u64>,
    pub rollbacks: usize,
}

impl Game {
    pub fn new() -> Result<Game> {
        let mut lua = Lua::builder().deterministic(true).snapshots(true).build()?;
        lua.scope(|cx| {
            load(cx, include_str!("duel.lua"), "@duel.lua")?
                .call::<()>(cx, cx.scheduler().library()?)
        })?;
        Ok(Game {
            lua,
            checksums: BTreeMap::new(),
            rollbacks: 0,
        })
    }

    pub fn serve(&mut self, requests: Vec<GgrsRequest<Duel>>) -> Result<()> {
        for request in requests {
            match request {
                GgrsRequest::SaveGameState { cell, frame } => {
                    let checksum = self.lua.checksum()?;
                    self.checksums.insert(frame, checksum);
                    cell.save(frame, Some(self.lua.snapshot()?), Some(checksum.into()));
                }
                GgrsRequest::LoadGameState { cell, .. } => {
                    self.rollbacks += 1;
                    self.lua.restore(
                        &cell
                            .load()
                            .ok_or_else(|| Error::runtime("the frame was not saved"))?,
                    )?;
                }
                GgrsRequest::AdvanceFrame { inputs } => {
                    self.lua.call::<()>("press", (inputs[0].0, inputs[1].0))?;
                    let failures = self.lua.scope(|cx| cx.scheduler().update(FRAME_SECONDS))?;
                    failures
                        .into_iter()
                        .try_for_each(|failure| Err(failure.error))?;
                }
            }
        }
        Ok(())
    }
}

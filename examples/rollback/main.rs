//! A two-player game with rollback, whose rules are the scripts in `duel.lua`. `spec/rollback.md` is the guide.
//!
//! It runs the sync test of `ggrs`, and then two peers over a bad link.

mod game;
mod link;

use std::time::Duration;

use ggrs::{Frame, GgrsError, PlayerType, SessionBuilder, SessionState};

use game::{Duel, Game};
use link::{End, Link};

const ROLLBACK_FRAMES: usize = 8;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Each player holds some buttons for a few frames.
fn buttons(player: usize, frame: Frame) -> u8 {
    fastrand::Rng::with_seed((frame as u64 / (5 + 2 * player as u64)) << 1 | player as u64).u8(..16)
}

/// Rolls back in every frame, and fails if a checksum then comes out differently.
fn sync_test(frames: Frame) -> Outcome {
    let builder = SessionBuilder::<Duel>::new().with_max_prediction_window(ROLLBACK_FRAMES + 1);
    let mut session = builder
        .with_check_distance(ROLLBACK_FRAMES)
        .start_synctest_session()?;
    let mut game = Game::new()?;
    for frame in 0..frames {
        (0..2).try_for_each(|player| session.add_local_input(player, buttons(player, frame)))?;
        game.serve(session.advance_frame()?)?;
    }
    let score: String = game.lua.call("score", ())?;
    println!(
        "Sync test: {frames} frames, {} rollbacks of {ROLLBACK_FRAMES} frames, score {score}",
        game.rollbacks
    );
    Ok(())
}

fn two_peers(frames: Frame) -> Outcome {
    let link = Link::new(1);
    let join = |own: usize| -> Outcome<_> {
        let builder = SessionBuilder::<Duel>::new().with_max_prediction_window(ROLLBACK_FRAMES);
        let builder = builder
            .with_disconnect_timeout(Duration::from_secs(60))
            .add_player(PlayerType::Local, own)?;
        let builder = builder.add_player(PlayerType::Remote(1 - own), 1 - own)?;
        Ok((
            builder.start_p2p_session(End(link.clone(), own))?,
            Game::new()?,
        ))
    };
    let mut peers = [join(0)?, join(1)?];
    // A frame is final once the inputs before it are confirmed, and an advance has rolled back for them.
    let mut settled = [0; 2];
    while settled.iter().any(|&frame| frame <= frames) {
        link.tick();
        for (own, (session, game)) in peers.iter_mut().enumerate() {
            session.poll_remote_clients();
            if session.current_state() != SessionState::Running {
                std::thread::sleep(Duration::from_millis(1));
                continue;
            }
            let confirmed = session.confirmed_frame();
            session.add_local_input(own, buttons(own, session.current_frame()))?;
            match session.advance_frame() {
                Err(GgrsError::PredictionThreshold) => continue,
                requests => game.serve(requests?)?,
            }
            settled[own] = confirmed;
        }
    }
    let [first, second] = [0, 1].map(|own| &peers[own].1);
    if let Some(frame) =
        (0..=frames).find(|frame| first.checksums[frame] != second.checksums[frame])
    {
        return Err(format!("the peers differ from frame {frame} on").into());
    }
    println!(
        "Two peers: {frames} frames, {} packets lost, {} and {} rollbacks",
        link.lost(),
        first.rollbacks,
        second.rollbacks
    );
    println!(
        "Their checksums: {:016x} and {:016x}",
        first.checksums[&frames], second.checksums[&frames]
    );
    Ok(())
}

fn main() -> Outcome {
    sync_test(10_000).and_then(|()| two_peers(10_000))
}

#[test]
fn a_short_match_stays_in_sync() -> Outcome {
    sync_test(600).and_then(|()| two_peers(600))
}

//! A link within the process that delays, reorders and drops packets.

use std::cell::RefCell;
use std::rc::Rc;

use fastrand::Rng;
use ggrs::{Message, NonBlockingSocket};

const LOSS: f64 = 0.15;
const DELAY_TICKS: std::ops::Range<u64> = 2..7;

#[derive(Clone)]
pub struct Link(Rc<RefCell<Wire>>);

struct Wire {
    /// Each with the tick when it arrives, and its receiver.
    packets: Vec<(u64, usize, Message)>,
    tick: u64,
    lost: usize,
    random: Rng,
}

impl Link {
    pub fn new(seed: u64) -> Link {
        Link(Rc::new(RefCell::new(Wire {
            packets: Vec::new(),
            tick: 0,
            lost: 0,
            random: Rng::with_seed(seed),
        })))
    }

    pub fn tick(&self) {
        self.0.borrow_mut().tick += 1;
    }

    pub fn lost(&self) -> usize {
        self.0.borrow().lost
    }
}

/// The end of a link that peer 0 or 1 has.
pub struct End(pub Link, pub usize);

impl NonBlockingSocket<usize> for End {
    fn send_to(&mut self, message: &Message, &peer: &usize) {
        let wire = &mut *self.0.0.borrow_mut();
        if wire.random.f64() < LOSS {
            wire.lost += 1;
        } else {
            wire.packets.push((
                wire.tick + wire.random.u64(DELAY_TICKS),
                peer,
                message.clone(),
            ));
        }
    }

    fn receive_all_messages(&mut self) -> Vec<(usize, Message)> {
        let Wire { packets, tick, .. } = &mut *self.0.0.borrow_mut();
        let arrived = packets.extract_if(.., |(due, peer, _)| due <= tick && *peer == self.1);
        arrived.map(|(.., message)| (1 - self.1, message)).collect()
    }
}

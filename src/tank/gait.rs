//! What each servo is asked for over time.

use std::f64::consts::TAU;

use crate::rigid::Drive;

/// A wave of joint angles that runs along a chain.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gait {
    pub amplitude: f64,
    pub frequency: f64,
    /// Of each joint behind the one before it, in radians.
    pub phase_lag: f64,
    /// 1 swims head first, and -1 tail first.
    pub direction: f64,
    pub reverse_at: Option<f64>,
}

impl Gait {
    /// r e A sin(2 pi f t - s i phi), for joint i counted from 1 at the head. r rises over the first second.
    ///
    /// To reverse, e falls to zero over a second, s flips, and e rises again. Fading one wave into the other
    /// would pass through a standing wave, which loads every joint at once.
    pub fn angle(&self, joint: usize, time: f64) -> f64 {
        let past_turn = self.reverse_at.map_or(f64::NEG_INFINITY, |start| time - start - 1.0);
        let envelope = time.clamp(0.0, 1.0) * past_turn.abs().min(1.0);
        let lag = -past_turn.signum() * self.direction * self.phase_lag * joint as f64;
        envelope * self.amplitude * (TAU * self.frequency * time - lag).sin()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Aim {
    /// At the start. Its position runs on at its speed.
    pub steady: Drive,
    /// A gait that adds to the position, and the joint's number in it.
    pub gait: Option<(Gait, usize)>,
}

impl Aim {
    pub fn at(&self, time: f64) -> Drive {
        let wave = self.gait.map_or(0.0, |(gait, joint)| gait.angle(joint, time));
        Drive { position: self.steady.position + self.steady.speed * time + wave, ..self.steady }
    }
}

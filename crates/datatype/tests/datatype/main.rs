mod cases;
mod model;
mod properties;

use fastrand::Rng;

//! Threads queue for one lock. Prints the microseconds that they waited.
use std::sync::{Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

static COUNTER: Mutex<u64> = Mutex::new(0);
static CATALOGUE: RwLock<u64> = RwLock::new(0);

#[inline(never)]
fn update() -> Duration {
    let start = Instant::now();
    let mut guard = COUNTER.lock().unwrap();
    let waited = start.elapsed();
    thread::sleep(Duration::from_millis(10));
    *guard += 1;
    waited
}

#[inline(never)]
fn rewrite() -> Duration {
    let start = Instant::now();
    let mut guard = CATALOGUE.write().unwrap();
    let waited = start.elapsed();
    thread::sleep(Duration::from_millis(10));
    *guard += 1;
    waited
}

fn contend(name: &str, step: fn() -> Duration) {
    let threads: Vec<_> = (0..6).map(|_| thread::spawn(move || (0..10).map(|_| step()).sum::<Duration>())).collect();
    let waited: Duration = threads.into_iter().map(|thread| thread.join().unwrap()).sum();
    println!("{} 0 {}", name, waited.as_micros());
}

fn main() {
    contend("convoy::update", update);
    contend("convoy::rewrite", rewrite);
}

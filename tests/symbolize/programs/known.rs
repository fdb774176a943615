fn keep(bytes: Vec<u8>) {
    unsafe { std::ptr::read_volatile(&bytes.as_ptr()) };
    std::mem::forget(bytes);
}

struct Table;

impl Table {
    #[inline(never)]
    fn reserve(size: usize) {
        keep(Vec::<u8>::with_capacity(size)); // 5001
    }
}

#[inline(always)]
fn repeat(size: usize) {
    keep("x".repeat(size).into_bytes()); // 5002
}

#[inline(never)]
fn work(one: usize) {
    Table::reserve(5000 + one);
    repeat(5001 + one);
}

fn main() {
    work(std::env::args_os().len());
    keep(Vec::new());
}

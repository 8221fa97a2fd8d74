//! semispace.c in Rust, with no crate: a collector that moves everything at every allocation.
//!
//!     rustc --edition 2021 semispace.rs -C link-arg=binary_trees.o -l stackmap

use std::cell::RefCell;
use std::ffi::{c_void, CStr};
use std::mem::take;
use std::os::raw::c_char;
use std::ptr::{null, null_mut};

/// The little of stackmap.h that this needs. bindgen makes all of it.
#[repr(C)]
struct Error {
    status: u32,
    address: u64,
    message: [c_char; 496],
}

/// sm_index_options. Its size tells the library which release it is from.
type Object = *mut u64;
type Visit = unsafe extern "C" fn(*const *mut Object, usize, *mut c_void);

extern "C" {
    fn sm_index_create(options: *const c_void, out: *mut *mut c_void, err: *mut Error) -> u32;
    fn sm_index_sync(index: *mut c_void, err: *mut Error) -> u32;
    fn sm_scan(index: *mut c_void, visit: Visit, data: *mut c_void, err: *mut Error) -> u32;
    fn binary_trees(tallest: u64) -> u64;
}

fn require(call: impl FnOnce(*mut Error) -> u32) {
    let mut err = Error { status: 0, address: 0, message: [0; 496] };
    if call(&mut err) != 0 {
        eprintln!("gc: {}", unsafe { CStr::from_ptr(err.message.as_ptr()) }.to_string_lossy());
        std::process::exit(1);
    }
}

/// Three words stand before each object: where it has moved, its pointers, and its words.
const HEADER: usize = 3;
const SPACE_WORDS: usize = 1 << 15;

struct Heap {
    index: *mut c_void,
    space: Vec<u64>,
}

thread_local!(static HEAP: RefCell<Heap> = RefCell::new(Heap { index: null_mut(), space: vec![] }));

impl Heap {
    /// The vector never outgrows its capacity, so its objects stay where they are.
    fn place(&mut self, words: &[u64]) -> Object {
        assert!(self.space.len() + words.len() <= SPACE_WORDS, "the heap is full");
        let start = self.space.len();
        self.space.extend_from_slice(words);
        unsafe { self.space.as_mut_ptr().add(start + HEADER) }
    }

    unsafe fn forward(&mut self, object: Object) -> Object {
        if object.is_null() {
            return object;
        }
        let header = object.sub(HEADER);
        if *header == 0 {
            let words = std::slice::from_raw_parts(header, HEADER + *header.add(2) as usize);
            *header = self.place(words) as u64;
        }
        *header as Object
    }

    unsafe fn collect(&mut self) {
        let mut old = take(&mut self.space);
        self.space.reserve_exact(SPACE_WORDS);
        require(|err| sm_scan(self.index, visit, self as *mut Heap as *mut c_void, err));
        let mut at = 0;
        while at < self.space.len() {
            for field in at + HEADER..at + HEADER + self.space[at + 1] as usize {
                self.space[field] = self.forward(self.space[field] as Object) as u64;
            }
            at += HEADER + self.space[at + 2] as usize;
        }
        old.fill(u64::MAX);
    }
}

unsafe extern "C" fn visit(slots: *const *mut Object, count: usize, heap: *mut c_void) {
    for &slot in std::slice::from_raw_parts(slots, count) {
        *slot = (*(heap as *mut Heap)).forward(*slot);
    }
}

#[no_mangle]
extern "C" fn gc_alloc(pointers: u64, words: u64) -> Object {
    let mut object = vec![0, pointers, words];
    object.resize(HEADER + words as usize, 0);
    HEAP.with(|heap| {
        let mut heap = heap.borrow_mut();
        unsafe { heap.collect() };
        heap.place(&object)
    })
}

fn main() {
    let mut index = null_mut();
    require(|err| unsafe { sm_index_create(null(), &mut index, err) });
    require(|err| unsafe { sm_index_sync(index, err) });
    HEAP.with(|heap| heap.borrow_mut().index = index);

    let checksum = unsafe { binary_trees(8) };
    let tree_sum = |height: u64| (2 << height) - height - 2;
    let expected = tree_sum(8) + (1..=8).map(tree_sum).sum::<u64>();
    println!("checksum {} ({})", checksum, if checksum == expected { "right" } else { "WRONG" });
    std::process::exit((checksum != expected).into());
}

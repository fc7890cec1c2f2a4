//! How much memory we hold on a server's account.

use std::alloc::System;

use cap::Cap;

/// It only counts: a refused allocation would end the program, and we want to end a connection.
#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, usize::MAX);

/// With the allocator's overhead and the program itself, this stays under 256 MB.
const CEILING: usize = 176 << 20;
/// What lists may fill. The rest is room for messages.
const FOR_LISTS: usize = 112 << 20;

/// Counts from when it was made, so that a user's own files and earlier reports do not count.
#[derive(Clone, Copy)]
pub struct Memory {
    before: usize,
}

impl Memory {
    pub fn from_now() -> Self {
        Self { before: ALLOCATOR.allocated() }
    }

    fn held(self) -> usize {
        ALLOCATOR.allocated().saturating_sub(self.before)
    }

    pub fn has_room_for(self, bytes: usize) -> bool {
        self.held() + bytes <= CEILING
    }

    pub fn has_room_for_lists(self) -> bool {
        self.held() <= FOR_LISTS
    }
}

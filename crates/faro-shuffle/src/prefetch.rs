//! Asks for memory before it is read, for loops that follow sorted pointers.

/// The bytes of a cache line.
pub const LINE: usize = 64;

#[inline]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch(start: *const u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 has SSE, and a prefetch never faults, whatever the address.
        let line = |offset: usize| unsafe { _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(offset).cast()) };
        let mut offset = 0;
        while offset < len {
            line(offset);
            offset += LINE;
        }
        line(len - 1);
    }
}

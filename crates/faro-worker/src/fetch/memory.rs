//! Makes a chunk from segments in memory.

use std::ops::Range;
use std::sync::Arc;

use super::{Payload, Place};
use crate::pool::Pool;
use crate::segment::Selection;
use crate::segment::resident::{Layout, Resident};
use crate::share::Party;

/// Runs shorter than this on average are copied together, which costs less than the system calls to send them apart.
const SMALL_RUN: usize = 2 << 10;

/// The most separate ranges in one chunk.
const MAX_RANGES: usize = 4096;

type Ranges<'a> = Vec<(&'a Layout, Range<u32>)>;

/// Up to `limit` wanted bytes of `segments`, and where that stopped if more is wanted. A chunk that must be copied
/// takes no more than `buffered` from `buffers`.
pub async fn read(
    party: &Party,
    segments: &[(Place, Arc<Resident>)],
    wanted: &Selection,
    limit: usize,
    buffered: usize,
    buffers: &Arc<Pool>,
) -> (Payload, Option<Place>) {
    let (mut ranges, mut stopped) = select(segments, wanted, limit);
    let len = |ranges: &Ranges| ranges.iter().map(|(_, range)| range.len()).sum::<usize>();
    let runs: usize = ranges.iter().map(|(layout, range)| layout.pieces(range.clone()).len()).sum();
    if runs < 32 || len(&ranges) / runs >= SMALL_RUN {
        let pieces = ranges.into_iter().flat_map(|(layout, range)| layout.pieces(range));
        return (pieces.map(|(buffer, range)| (buffer.clone(), range)).collect(), stopped);
    }
    if len(&ranges) > buffered {
        (ranges, stopped) = select(segments, wanted, buffered);
    }
    let mut buffer = buffers.request(party, len(&ranges)).await;
    let mut filled = 0;
    for slice in ranges.into_iter().flat_map(|(layout, range)| layout.slices(range)) {
        buffer[filled..filled + slice.len()].copy_from_slice(slice);
        filled += slice.len();
    }
    (Payload::of(buffer, 0..filled), stopped)
}

fn select<'a>(segments: &'a [(Place, Arc<Resident>)], wanted: &Selection, limit: usize) -> (Ranges<'a>, Option<Place>) {
    let (mut ranges, mut room) = (Ranges::new(), limit);
    for (place, segment) in segments {
        let layout: &Layout = segment;
        for (_, range) in layout.table().select(wanted, place.offset, |index| layout.cut(index, &wanted.maps)) {
            let end = if ranges.len() == MAX_RANGES {
                range.start
            } else if range.len() <= room {
                range.end
            } else {
                let block = layout.block_at(range.start + room as u32);
                if ranges.is_empty() && block.start <= range.start { block.end } else { block.start.max(range.start) }
            };
            room = room.saturating_sub((range.start..end).len());
            match ranges.last_mut() {
                Some((of, last)) if std::ptr::eq(*of, layout) && last.end == range.start => last.end = end,
                _ if end > range.start => ranges.push((layout, range.start..end)),
                _ => {}
            }
            if end < range.end {
                return (ranges, Some(Place { offset: end, ..*place }));
            }
        }
    }
    (ranges, None)
}

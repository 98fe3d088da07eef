//! Maps bytes through a table, 64 at a time. Compilers do not vectorize table lookups, so the kernels are by hand.

/// What a byte from 128 up becomes.
pub const UNMAPPED: u8 = 0x80;

pub type Table = [u8; 128];
pub type Group = [u8; 64];

/// Replaces each byte by its entry in `table`, or by a value with the bit of [`UNMAPPED`] if it has none.
pub fn translate(table: &Table, groups: &mut [Group]) {
    #[cfg(target_arch = "x86_64")]
    {
        if is_x86_feature_detected!("avx512vbmi") && is_x86_feature_detected!("avx512bw") {
            // SAFETY: the processor has the features that the kernel is compiled for.
            return unsafe { x86::with_vbmi(table, groups) };
        }
        if is_x86_feature_detected!("avx2") {
            // SAFETY: as above.
            return unsafe { x86::with_avx2(table, groups) };
        }
    }
    portable(table, groups);
}

fn portable(table: &Table, groups: &mut [Group]) {
    for byte in groups.as_flattened_mut() {
        *byte = table[usize::from(*byte & 0x7f)] | *byte & UNMAPPED;
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::must_cast;

    use super::{Group, Table, UNMAPPED};

    #[target_feature(enable = "avx512bw,avx512vbmi")]
    pub fn with_vbmi(table: &Table, groups: &mut [Group]) {
        let [low, high]: [__m512i; 2] = must_cast(*table);
        for group in groups {
            let bytes = must_cast(*group);
            let unmapped = _mm512_and_si512(bytes, _mm512_set1_epi8(UNMAPPED as i8));
            *group = must_cast(_mm512_or_si512(_mm512_permutex2var_epi8(low, bytes, high), unmapped));
        }
    }

    #[target_feature(enable = "avx2")]
    pub fn with_avx2(table: &Table, groups: &mut [Group]) {
        let rows = must_cast::<_, [__m128i; 8]>(*table).map(|row| _mm256_broadcastsi128_si256(row));
        for half in groups.as_flattened_mut().as_chunks_mut::<32>().0 {
            let mut bytes = must_cast(*half);
            let mut mapped = _mm256_and_si256(bytes, _mm256_set1_epi8(UNMAPPED as i8));
            for row in rows {
                // Only the sixteen bytes of this row stay below 128, and a shuffle makes zeros of the others.
                let places = _mm256_adds_epu8(bytes, _mm256_set1_epi8(0x70));
                mapped = _mm256_or_si256(mapped, _mm256_shuffle_epi8(row, places));
                bytes = _mm256_sub_epi8(bytes, _mm256_set1_epi8(16));
            }
            *half = must_cast(mapped);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_maps_every_byte(kernel: impl Fn(&Table, &mut [Group])) {
        let table: Table = std::array::from_fn(|index| (index * 37 % 131) as u8);
        let mut bytes: Vec<u8> = (0..=255).collect();
        kernel(&table, bytes.as_chunks_mut().0);
        assert_eq!(bytes[..128], table);
        assert!(bytes[128..].iter().all(|byte| byte & UNMAPPED != 0));
    }

    #[test]
    fn every_kernel_that_this_processor_runs_maps_every_byte() {
        assert_maps_every_byte(portable);
        assert_maps_every_byte(translate);
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has AVX2.
            assert_maps_every_byte(|table, groups| unsafe { x86::with_avx2(table, groups) });
        }
    }
}

//! Random views and buffers against a byte-by-byte model of the file.

use fastrand::Rng;
use tramline_datatype::{Buf, Datatype, Element};

use super::{MAX_STAGED, read, write};
use crate::buffer::UserBuffer;
use crate::mode::Mode;
use crate::posix::PosixFile;
use crate::view::{Representation, View};

/// Blocks of 32-bit words with gaps of up to `gap`: the type, and the index of each word.
fn words(rng: &mut Rng, gap: usize) -> (Datatype, impl Fn(usize) -> usize + use<>) {
    let (mut blocks, mut indices, mut end) = (vec![], vec![], 0);
    for _ in 0..rng.usize(1..5) {
        let (start, len) = (end + rng.usize(..=gap), rng.usize(1..6));
        blocks.push((len, start as isize));
        indices.extend(start..start + len);
        end = start + len;
    }
    let period = end + rng.usize(..=gap);
    let ty = Datatype::indexed(blocks, &Datatype::basic(Element::U32)).unwrap();
    (ty.resized(0, 4 * period as isize).unwrap(), move |i| {
        i / indices.len() * period + indices[i % indices.len()]
    })
}

#[test]
fn transfers_touch_exactly_the_views_bytes_and_stop_at_the_end() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("file");
    let posix =
        PosixFile::open(&path, Mode { read: true, write: true, create: true, ..Mode::default() }, 0o600)
            .unwrap();
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let (large, external) = (seed < 4, seed % 2 == 1);
        let file_gap = if large { seed as usize / 2 } else { [0, 3, 3000][rng.usize(..3)] };
        let (filetype, in_file) = words(&mut rng, file_gap);
        let memory_gap = if large { 2 } else { 2 * rng.usize(..2) };
        let (ty, in_memory) = words(&mut rng, memory_gap);
        let count = if large { MAX_STAGED * 5 / 4 / ty.size() } else { rng.usize(1..6) };
        let (total, displacement, offset) = (count * ty.size() / 4, rng.usize(..9), rng.usize(..9));
        let view =
            View::new(displacement as i64, &Datatype::basic(Element::U32), &filetype, Representation::Native)
                .unwrap();
        let region = view.region(offset as i64, 4 * total).unwrap();
        let at = |i: usize| displacement + 4 * in_file(offset + i);
        assert_eq!(view.byte_offset(offset as i64 + 1).unwrap(), at(1) as i64);
        // SAFETY: each vector holds the items, and is left alone while its `UserBuffer` lives.
        let data = |memory: &mut [u32]| unsafe {
            UserBuffer::new(Buf::typed(memory.as_mut_ptr().cast(), count, &ty), external.then(|| ty.clone()))
        };

        let mut source: Vec<_> = (0..in_memory(total)).map(|_| rng.u32(..)).collect();
        let mut expected = vec![0xee; at(total)];
        std::fs::write(&path, &expected).unwrap();
        write(&posix, &region, &mut data(&mut source)).unwrap();
        for i in 0..total {
            let word = source[in_memory(i)];
            expected[at(i)..][..4].copy_from_slice(&if external {
                word.to_be_bytes()
            } else {
                word.to_ne_bytes()
            });
        }
        assert!(std::fs::read(&path).unwrap() == expected, "seed {seed}");

        let kept = if rng.bool() { total } else { rng.usize(..total) };
        posix.resize(at(kept) as u64).unwrap();
        assert_eq!(view.end(at(kept) as u64), (offset + kept) as i64, "seed {seed}");
        assert_eq!(view.end(at(kept) as u64 + 1), (offset + kept + 1) as i64, "seed {seed}");
        let (mut target, mut expected) = (vec![7; source.len()], vec![7; source.len()]);
        (0..kept).map(&in_memory).for_each(|index| expected[index] = source[index]);
        let mut sink = data(&mut target);
        read(&posix, &region, &mut sink).unwrap();
        assert!(sink.done == 4 * kept && target == expected, "seed {seed}");
    }
}

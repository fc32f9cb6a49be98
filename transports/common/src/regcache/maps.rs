//! What kind of memory lies at an address.

use std::fs::File;
use std::io::{BufRead, BufReader};

use crate::pages::HUGE_PAGE;
use crate::regcache::Span;

/// What to watch of the mappings that hold `span`, if they are all private and anonymous and leave no gap.
///
/// Pages of any other kind can be taken away with no event here, as by truncating their file.
///
/// Watching a part of a mapping splits it, and `mremap` refuses to span the parts, so each is taken whole. But the
/// kernel gives watched memory no huge pages of the smaller sizes, so the heap, which is never remapped, is not.
pub fn private_mappings(span: &Span) -> Option<Span> {
    find(BufReader::new(File::open("/proc/self/maps").ok()?), span)
}

fn find(maps: impl BufRead, span: &Span) -> Option<Span> {
    let mut found: Option<Span> = None;
    for line in maps.split(b'\n') {
        let line = line.ok()?;
        let line = String::from_utf8_lossy(&line);
        let mut fields = line.split(' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let (start, end) = (usize::from_str_radix(start, 16).ok()?, usize::from_str_radix(end, 16).ok()?);
        let next = found.as_ref().map_or(span.start, |found| found.end);
        if end <= next {
            continue;
        }
        let (permissions, device, inode) = (fields.next()?, fields.nth(1)?, fields.next()?);
        if start > next || !permissions.ends_with('p') || device != "00:00" || inode != "0" {
            return None;
        }
        let (start, end) = if line.ends_with(" [heap]") {
            (start.max(span.start / HUGE_PAGE * HUGE_PAGE), end.min(span.end.next_multiple_of(HUGE_PAGE)))
        } else {
            (start, end)
        };
        found = Some(found.map_or(start, |found| found.start)..end);
        if end >= span.end {
            return found;
        }
    }
    None
}

#[test]
fn only_gapless_private_anonymous_mappings_count() {
    let maps = b"1000-3000 rw-p 00000000 08:01 77    /bin/\xff x\n\
                 3000-5000 rw-p 00000000 00:00 0     [heap]\n\
                 5000-8000 r--p 00000000 00:00 0 \n\
                 9000-a000 rw-p 00000000 00:00 0 \n\
                 a000-b000 rw-s 00000000 00:01 0     /SYSV00000000 (deleted)\n";
    assert_eq!(find(&maps[..], &(0x4000..0x5000)), Some(0x3000..0x5000));
    assert_eq!(find(&maps[..], &(0x4000..0x6000)), Some(0x3000..0x8000));
    for span in [0x2000..0x4000, 0x7000..0xa000, 0x9000..0xb000, 0xb000..0xc000] {
        assert_eq!(find(&maps[..], &span), None, "{span:x?}");
    }
}

#[test]
fn only_the_heap_is_watched_in_part() {
    let maps = b"100000-900000 rw-p 00000000 00:00 0     [heap]\n\
                 a00000-f00000 rw-p 00000000 00:00 0 \n";
    assert_eq!(find(&maps[..], &(0x101000..0x102000)), Some(0x100000..0x200000));
    assert_eq!(find(&maps[..], &(0x3ff000..0x401000)), Some(0x200000..0x600000));
    assert_eq!(find(&maps[..], &(0xc01000..0xc02000)), Some(0xa00000..0xf00000));
}

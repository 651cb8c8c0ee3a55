//! Lossless JPEG (ITU-T T.81, annex H), in which many archives keep their CTs.
//!
//! The `jpeg-decoder` crate does not reset its predictor at a restart, and so gives wrong values with no error.

const START_OF_IMAGE: [u8; 2] = [0xff, 0xd8];
const LOSSLESS_FRAME: u8 = 0xc3;
const HUFFMAN_TABLES: u8 = 0xc4;
const JPEG_LS_FRAME: u8 = 0xf7;
const RESTART_INTERVAL: u8 = 0xdd;
const START_OF_SCAN: u8 = 0xda;
const RESTARTS: std::ops::RangeInclusive<u8> = 0xd0..=0xd7;
const LONGEST_CODE: usize = 16;

fn word(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?).into())
}

/// A marker, and the bytes that follow its length.
type Segment<'a> = (u8, &'a [u8]);

/// A stream's marker segments, up to and with the first scan's, and the coded data after that.
fn segments(stream: &[u8]) -> Option<(Vec<Segment<'_>>, &[u8])> {
    let mut rest = stream.strip_prefix(&START_OF_IMAGE)?;
    let mut segments = Vec::new();
    loop {
        let padding = rest.iter().position(|&byte| byte != 0xff).filter(|&count| count > 0)?;
        let marker = rest[padding];
        rest = &rest[padding + 1..];
        segments.push((marker, rest.split_off(..word(rest, 0)?)?.get(2..)?));
        if marker == START_OF_SCAN {
            return Some((segments, rest));
        }
    }
}

/// The columns and rows that a JPEG or a JPEG-LS stream states for its one component.
pub fn size(stream: &[u8]) -> Option<[usize; 2]> {
    let is_frame = |marker: u8| matches!(marker, 0xc0..=0xc3 | 0xc5..=0xc7 | 0xc9..=0xcb | 0xcd..=0xcf | JPEG_LS_FRAME);
    let (_, frame) = segments(stream)?.0.into_iter().find(|segment| is_frame(segment.0))?;
    (frame.get(5) == Some(&1)).then_some([word(frame, 3)?, word(frame, 1)?])
}

/// For each run of the longest code's bits: the length of the code that it starts with, and that code's category.
struct Codes {
    bits: u32,
    entries: Vec<[u8; 2]>,
}

impl Codes {
    fn new(counts: &[u8], categories: &[u8]) -> Self {
        let longest = counts.iter().rposition(|&count| count > 0).map_or(1, |place| place + 1);
        let lengths = (1..).zip(counts).flat_map(|(length, &count)| std::iter::repeat_n(length, count.into()));
        let runs = lengths.zip(categories).flat_map(|(length, &category): (u8, _)| {
            std::iter::repeat_n([length, category], 1 << (longest - usize::from(length)))
        });
        Self { bits: longest as u32, entries: runs.take(1 << longest).collect() }
    }

    /// The last table of this number.
    fn find(segments: &[Segment], number: u8) -> Option<Self> {
        let mut found = None;
        for &(_, mut tables) in segments.iter().filter(|segment| segment.0 == HUFFMAN_TABLES) {
            while let Some(&own) = tables.split_off_first() {
                let counts = tables.split_off(..LONGEST_CODE)?;
                let categories = tables.split_off(..counts.iter().map(|&count| usize::from(count)).sum::<usize>())?;
                found = if own == number { Some((counts, categories)) } else { found };
            }
        }
        found.map(|(counts, categories)| Self::new(counts, categories))
    }
}

/// The coded data, read from its highest bits down.
struct Bits<'a> {
    unread: &'a [u8],
    held: u64,
    /// Negative once more has been taken than there was before a marker.
    count: i32,
}

impl Bits<'_> {
    #[inline]
    fn fill(&mut self) {
        while (0..=56).contains(&self.count) {
            let byte = match *self.unread {
                [0xff, 0, ..] => self.unread.split_off(..2).map(|_| 0xff),
                [0xff, ..] | [] => None,
                [_, ..] => self.unread.split_off_first().copied(),
            };
            let Some(byte) = byte else { return };
            self.held |= u64::from(byte) << (56 - self.count);
            self.count += 8;
        }
    }

    #[inline]
    fn take(&mut self, count: u8) -> i32 {
        let bits = (self.held >> 32 >> (32 - count)) as i32;
        self.held <<= count;
        self.count -= i32::from(count);
        bits
    }

    /// What a sample adds to its prediction.
    #[inline]
    fn difference(&mut self, codes: &Codes) -> Option<i32> {
        if self.count < 2 * LONGEST_CODE as i32 {
            self.fill();
        }
        let [length, category] = *codes.entries.get((self.held >> (64 - codes.bits)) as usize)?;
        self.take(length);
        match category {
            0 => Some(0),
            1..16 => Some(self.take(category))
                .map(|bits| if bits >> (category - 1) == 0 { bits + 1 - (1 << category) } else { bits }),
            16 => Some(1 << 15),
            _ => None,
        }
    }

    fn restart(&mut self) -> Option<()> {
        let marker = self.unread.windows(2).position(|pair| pair[0] == 0xff && RESTARTS.contains(&pair[1]))?;
        *self = Self { unread: &self.unread[marker + 2..], held: 0, count: 0 };
        Some(())
    }
}

#[inline]
fn predicted(predictor: u8, [left, above, corner]: [i32; 3]) -> i32 {
    match predictor {
        1 => left,
        2 => above,
        3 => corner,
        4 => left + above - corner,
        5 => left + ((above - corner) >> 1),
        6 => above + ((left - corner) >> 1),
        _ => (left + above) / 2,
    }
}

/// The samples of an image of one component, which must have these columns and rows. `None` where it is damaged.
pub fn lossless(stream: &[u8], [width, height]: [usize; 2]) -> Option<Vec<u16>> {
    let (segments, data) = segments(stream)?;
    let segment = |marker: u8| segments.iter().rfind(|segment| segment.0 == marker).map(|segment| segment.1);
    let precision = *segment(LOSSLESS_FRAME)?.first()?;
    let &[1, _, tables, predictor @ 1..=7, _, point_transform] = segment(START_OF_SCAN)? else { return None };
    let interval = segment(RESTART_INTERVAL).map_or(Some(0), |interval| word(interval, 0))?;
    // Each sample takes a bit at least.
    let fits = size(stream)? == [width, height] && width * height <= 8 * data.len() && interval.is_multiple_of(width);
    if !fits || precision > 16 || point_transform >= precision {
        return None;
    }
    let codes = Codes::find(&segments, tables >> 4)?;
    let rows_an_interval = if interval == 0 { height } else { interval / width };
    let mut bits = Bits { unread: data, held: 0, count: 0 };
    let mut samples: Vec<u16> = Vec::with_capacity(width * height);
    for row in 0..height {
        let starts_anew = row.is_multiple_of(rows_an_interval);
        if starts_anew && row > 0 {
            bits.restart()?;
        }
        for column in 0..width {
            let back = |count: usize| i32::from(samples[samples.len() - count]);
            let prediction = match (starts_anew, column) {
                (true, 0) => 1 << (precision - point_transform - 1),
                (true, _) => back(1),
                (false, 0) => back(width),
                (false, _) => predicted(predictor, [back(1), back(width), back(width + 1)]),
            };
            samples.push((prediction + bits.difference(&codes)?) as u16);
        }
        if bits.count < 0 {
            return None;
        }
    }
    samples.iter_mut().for_each(|sample| *sample <<= point_transform);
    Some(samples)
}

//! The values of a DICOM object's attributes, with text in any of the standard's character sets.

use dicom_core::Tag;
use dicom_dictionary_std::tags;
use dicom_object::InMemDicomObject;
use encoding_rs::Encoding;

const ESCAPE: char = '\x1b';

/// The ISO 2022 escapes that switch sets within a text, without their first byte.
const ESCAPES: [(&str, &Encoding); 14] = [
    ("$B", encoding_rs::ISO_2022_JP),
    ("$)C", encoding_rs::EUC_KR),
    ("$)A", encoding_rs::GBK),
    (")I", encoding_rs::SHIFT_JIS),
    ("-A", encoding_rs::WINDOWS_1252),
    ("-B", encoding_rs::ISO_8859_2),
    ("-C", encoding_rs::ISO_8859_3),
    ("-D", encoding_rs::ISO_8859_4),
    ("-F", encoding_rs::ISO_8859_7),
    ("-G", encoding_rs::ISO_8859_6),
    ("-H", encoding_rs::ISO_8859_8),
    ("-L", encoding_rs::ISO_8859_5),
    ("-M", encoding_rs::WINDOWS_1254),
    ("-T", encoding_rs::WINDOWS_874),
];
/// Those back to plain letters.
const PLAIN_ESCAPES: [&str; 2] = ["(B", "(J"];
/// The sets that a file may start in, and that the parser reads as Latin-1.
const UNKNOWN_TO_PARSER: [(&str, &Encoding); 2] =
    [("IR 148", encoding_rs::WINDOWS_1254), ("IR 203", encoding_rs::ISO_8859_15)];

/// Decodes text that the parser has read as Latin-1. Any other it has understood.
fn decoded(text: &str, encoding: &'static Encoding) -> String {
    let bytes: Option<Vec<u8>> = text.chars().map(|character| u8::try_from(character).ok()).collect();
    bytes.map_or(text.into(), |bytes| encoding.decode_without_bom_handling(&bytes).0.into())
}

/// The text from one escape to the next, without the escape's first byte.
fn switched(stretch: &str, first_set: Option<&'static Encoding>) -> String {
    let of_escape = |&(escape, encoding): &(&str, &'static Encoding)| Some((stretch.strip_prefix(escape)?, encoding));
    match ESCAPES.iter().find_map(of_escape) {
        // The Japanese decoder follows its escape itself.
        Some((_, encoding)) if encoding == encoding_rs::ISO_2022_JP => decoded(&format!("{ESCAPE}{stretch}"), encoding),
        Some((text, encoding)) => decoded(text, encoding),
        None => {
            let text = PLAIN_ESCAPES.iter().find_map(|escape| stretch.strip_prefix(escape)).unwrap_or(stretch);
            first_set.map_or(text.into(), |encoding| decoded(text, encoding))
        }
    }
}

pub fn text(object: &InMemDicomObject, tag: Tag) -> String {
    let as_parsed = |tag: Tag| object.get(tag).and_then(|element| element.to_str().ok()).unwrap_or_default();
    let sets = as_parsed(tags::SPECIFIC_CHARACTER_SET);
    let first = sets.split('\\').next().unwrap_or_default();
    let first_set = UNKNOWN_TO_PARSER.iter().find(|set| first.contains(set.0)).map(|set| set.1);
    let text = as_parsed(tag);
    let (start, rest) = text.split_once(ESCAPE).unwrap_or((&text, ""));
    let start = first_set.map_or(start.into(), |encoding| decoded(start, encoding));
    let whole: String =
        [start].into_iter().chain(rest.split(ESCAPE).map(|stretch| switched(stretch, first_set))).collect();
    whole.replace(char::is_control, " ").trim().to_owned()
}

pub fn numbers<const N: usize>(object: &InMemDicomObject, tag: Tag) -> Option<[f32; N]> {
    let values = object.get(tag)?.to_multi_float32().ok()?;
    values.first_chunk().copied().filter(|values: &[f32; N]| values.iter().all(|value| value.is_finite()))
}

pub fn number(object: &InMemDicomObject, tag: Tag) -> Option<f32> {
    numbers(object, tag).map(|[number]| number)
}

pub fn items(object: &InMemDicomObject, sequence: Tag) -> &[InMemDicomObject] {
    object.get(sequence).and_then(|element| element.items()).unwrap_or_default()
}

/// An attribute of one frame: from its own functional group, the shared one, or the top level, in that order.
pub fn of_frame<const N: usize>(object: &InMemDicomObject, frame: u32, group: Tag, tag: Tag) -> Option<[f32; N]> {
    let own = items(object, tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE).get(frame as usize);
    let shared = items(object, tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE).first();
    let nested = own.into_iter().chain(shared).find_map(|groups| numbers(items(groups, group).first()?, tag));
    nested.or_else(|| numbers(object, tag))
}

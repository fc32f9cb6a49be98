//! One line of PMI-1: `cmd=NAME key=value ...`.

/// A request or a reply.
#[derive(Clone, Debug)]
pub struct Line(pub String);

impl Line {
    /// The value of the first field called `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.split_ascii_whitespace().find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
    }

    /// A field that holds any bytes, in hexadecimal.
    pub(crate) fn bytes(&self, key: &str) -> Option<Vec<u8>> {
        hex::decode(self.get(key)?).ok()
    }

    /// A field that holds any text, in hexadecimal.
    pub(crate) fn text(&self, key: &str) -> String {
        String::from_utf8_lossy(&self.bytes(key).unwrap_or_default()).into_owned()
    }
}

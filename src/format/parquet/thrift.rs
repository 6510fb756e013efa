//! Looks at a footer or a page header before the `parquet` crate does, which would recurse or allocate as far as they
//! say. Both are in Thrift's compact encoding.

const I32: u8 = 5;
const LIST: u8 = 9;
const STRUCT: u8 = 12;
/// Parquet's own structures are nested far less deeply than this.
const DEEPEST: usize = 16;

/// How many groups enclose the schema's deepest column. Returns `None` for a footer that is not well formed.
pub fn schema_depth(footer: &[u8]) -> Option<usize> {
    const SCHEMA: i64 = 2;
    const CHILDREN: i64 = 5;
    let (mut input, mut id) = (Thrift(footer), 0);
    while let kind = input.field(&mut id)?
        && (id, kind) != (SCHEMA, LIST)
    {
        input.skip(kind, 0)?;
    }
    let (elements, _) = input.list()?;
    // For each group that is open, how many children it still lacks.
    let (mut open, mut deepest) = (Vec::<u64>::new(), 0);
    for _ in 0..elements {
        let children = input.number_in_struct(CHILDREN)?;
        open.last_mut().into_iter().for_each(|lacking| *lacking -= 1);
        open.push(u64::try_from(children).ok().filter(|children| *children < elements)?);
        deepest = deepest.max(open.len() - 1);
        while open.pop_if(|lacking| *lacking == 0).is_some() {}
    }
    Some(deepest)
}

/// What a page says it needs in memory: the larger of its uncompressed size and, for a dictionary, its number of values.
/// `header` may be cut short.
pub fn page_size(header: &[u8]) -> i64 {
    const UNCOMPRESSED_SIZE: i64 = 2;
    const DICTIONARY: i64 = 7;
    const VALUES: i64 = 1;
    let (mut input, mut id, mut size) = (Thrift(header), 0, 0);
    let mut next = || match (input.field(&mut id)?, id) {
        (I32, UNCOMPRESSED_SIZE) => input.signed(),
        (STRUCT, DICTIONARY) => input.number_in_struct(VALUES),
        (kind, _) => input.skip(kind, 0).map(|()| 0),
    };
    while let Some(stated) = next() {
        size = size.max(stated);
    }
    size
}

struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn unsigned(&mut self) -> Option<u64> {
        let length = self.0.iter().take(10).position(|byte| *byte < 0x80)? + 1;
        Some(self.0.split_off(..length)?.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
    }

    fn signed(&mut self) -> Option<i64> {
        self.unsigned().map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
    }

    /// Moves `id` on to a struct's next field, and returns its type, which is 0 at the struct's end.
    fn field(&mut self, id: &mut i64) -> Option<u8> {
        let byte = self.byte()?;
        *id = if byte >> 4 == 0 && byte != 0 { self.signed()? } else { id.checked_add((byte >> 4).into())? };
        Some(byte & 15)
    }

    /// A list's length, and the type of its items.
    fn list(&mut self) -> Option<(u64, u8)> {
        let byte = self.byte()?;
        Some((if byte >> 4 == 15 { self.unsigned()? } else { (byte >> 4).into() }, byte & 15))
    }

    /// Reads a struct to its end, and returns one of its fields, or 0 if that is absent.
    fn number_in_struct(&mut self, wanted: i64) -> Option<i64> {
        let (mut id, mut number) = (0, 0);
        loop {
            match self.field(&mut id)? {
                0 => return Some(number),
                I32 if id == wanted => number = self.signed()?,
                kind => self.skip(kind, 0)?,
            }
        }
    }

    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        let length = match kind {
            _ if depth > DEEPEST => return None,
            // A field's type says whether it is true or false.
            1 | 2 => 0,
            3 => 1,
            4..=6 => return self.unsigned().map(drop),
            7 => 8,
            8 => self.unsigned()?,
            LIST => match self.list()? {
                (length, 1 | 2) => length,
                (length, item) => return (0..length).try_for_each(|_| self.skip(item, depth + 1)),
            },
            STRUCT => {
                while let kind @ 1.. = self.field(&mut 0)? {
                    self.skip(kind, depth + 1)?;
                }
                0
            }
            _ => return None,
        };
        self.0.split_off(..usize::try_from(length).ok()?).map(drop)
    }
}

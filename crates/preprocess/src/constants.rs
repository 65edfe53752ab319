//! The values of integer and character constants.

#[derive(Clone, Copy)]
pub struct Value {
    pub bits: u64,
    pub is_unsigned: bool,
}

impl Value {
    pub fn is_true(self) -> bool {
        self.bits != 0
    }

    pub fn widened(self) -> i128 {
        if self.is_unsigned { self.bits.into() } else { self.bits.cast_signed().into() }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self { bits: value.into(), is_unsigned: false }
    }
}

pub fn integer(text: &str) -> Option<Value> {
    let number = text.trim_end_matches(['u', 'U', 'l', 'L']);
    let (digits, radix) = match number.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&number[2..], 16),
        [b'0', b'b' | b'B', ..] => (&number[2..], 2),
        [b'0', ..] => (number, 8),
        _ => (number, 10),
    };
    let bits = u64::from_str_radix(digits, radix).ok()?;
    Some(Value { bits, is_unsigned: text.contains(['u', 'U']) || i64::try_from(bits).is_err() })
}

pub fn character(text: &str) -> Option<Value> {
    let (prefix, quoted) = text.split_once('\'')?;
    let (mut rest, mut codes) = (quoted.strip_suffix('\'')?, Vec::new());
    while !rest.is_empty() {
        let (code, after) = first_code(rest)?;
        codes.push(code);
        rest = after;
    }
    let value = match (prefix, &codes[..]) {
        // `char` is signed in OpenCL C.
        ("", &[code]) => i64::from(code as i8),
        ("", [_, ..]) => codes.iter().fold(0, |value: i32, &code| value << 8 | i32::from(code as u8)).into(),
        ("L" | "u" | "U", &[code]) => code.into(),
        _ => return None,
    };
    Some(Value { bits: value.cast_unsigned(), is_unsigned: matches!(prefix, "u" | "U") })
}

/// The first character or escape, and what follows it.
fn first_code(text: &str) -> Option<(u32, &str)> {
    let mut characters = text.chars();
    let code = match characters.next()? {
        '\\' => match characters.next()? {
            '0'..='7' => return leading_digits(&text[1..], 8, 3),
            'x' => return leading_digits(&text[2..], 16, usize::MAX),
            'u' => return leading_digits(&text[2..], 16, 4),
            'U' => return leading_digits(&text[2..], 16, 8),
            'a' => '\x07',
            'b' => '\x08',
            'e' => '\x1b',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            other => other,
        },
        plain => plain,
    };
    Some((code.into(), characters.as_str()))
}

fn leading_digits(text: &str, radix: u32, most: usize) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at(text.chars().take(most).take_while(|digit| digit.is_digit(radix)).count());
    Some((u32::from_str_radix(digits, radix).ok()?, rest))
}

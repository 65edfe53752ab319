//! MSBuild's conditions: comparisons of text, `Exists`, `!`, `and`, `or` and brackets.

use std::path::Path;

use super::native;
use super::properties::{Properties, Unknown};

const MAX_DEPTH: usize = 64;

type Truth = Result<bool, Unknown>;

/// Evaluates a condition. Relative paths in it count from `folder`.
pub fn holds(condition: &str, properties: &Properties<'_>, folder: &Path) -> Truth {
    let mut parser = Parser { rest: condition, properties, folder };
    let truth = parser.either(0).filter(|_| parser.rest.trim().is_empty());
    truth.unwrap_or_else(|| Err(format!("the condition {condition:?} is not one that clscope can work out").into()))
}

/// Reads a condition. Its methods give `None` for what they do not understand.
struct Parser<'a> {
    rest: &'a str,
    properties: &'a Properties<'a>,
    folder: &'a Path,
}

impl<'a> Parser<'a> {
    fn take(&mut self, word: &str) -> bool {
        let split = self.rest.trim_start().split_at_checked(word.len());
        split.filter(|(head, _)| head.eq_ignore_ascii_case(word)).map(|(_, rest)| self.rest = rest).is_some()
    }

    fn either(&mut self, depth: usize) -> Option<Truth> {
        let mut truth = self.both(depth)?;
        while self.take("or") {
            truth = settled_by(true, truth, self.both(depth)?);
        }
        Some(truth)
    }

    fn both(&mut self, depth: usize) -> Option<Truth> {
        let mut truth = self.simple(depth)?;
        while self.take("and") {
            truth = settled_by(false, truth, self.simple(depth)?);
        }
        Some(truth)
    }

    fn simple(&mut self, depth: usize) -> Option<Truth> {
        if depth > MAX_DEPTH {
            None
        } else if self.take("!") {
            Some(self.simple(depth + 1)?.map(|truth| !truth))
        } else if self.take("(") {
            self.either(depth + 1).filter(|_| self.take(")"))
        } else if self.take("exists") && self.take("(") {
            let path = self.operand().filter(|_| self.take(")"))?;
            Some(self.properties.resolve(path).map(|path| self.folder.join(native(&path)).exists()))
        } else {
            let (left, is_equal) = (self.operand()?, self.take("=="));
            let right = if is_equal || self.take("!=") { self.operand()? } else { return None };
            let same = match (self.properties.resolve(left), self.properties.resolve(right)) {
                (Ok(left), Ok(right)) => Ok(left.eq_ignore_ascii_case(&right)),
                // That is how a project asks whether a property is set.
                (Err(_), _) if right.is_empty() && self.properties.is_unset(left) => Ok(true),
                (Err(unknown), _) | (_, Err(unknown)) => Err(unknown),
            };
            Some(same.map(|same| same == is_equal))
        }
    }

    fn operand(&mut self) -> Option<&'a str> {
        let (operand, rest) = match self.rest.trim_start() {
            rest if rest.starts_with('\'') => rest[1..].split_once('\'')?,
            rest if rest.starts_with("$(") => rest.split_at(rest.find(')')? + 1),
            rest => rest.split_at(rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len())),
        };
        self.rest = rest;
        Some(operand)
    }
}

/// Joins two sides by `and` or `or`. If either has the `decisive` value, the other need not be known.
pub fn settled_by(decisive: bool, left: Truth, right: Truth) -> Truth {
    if left == Ok(decisive) || right == Ok(decisive) { Ok(decisive) } else { left.and(right) }
}

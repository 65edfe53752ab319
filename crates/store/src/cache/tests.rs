use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use tempfile::tempdir;

use super::*;

const MAX_BYTES: u64 = 100;

fn cache(folder: &Path, selection: Option<&str>, key: u8) -> Cache {
    let path = folder.join(folder::name(Kind::Report, selection));
    Cache { folder: Some(folder.to_owned()), slot: Some(Slot { path, key: Key([key; _]), max_bytes: MAX_BYTES }) }
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()));
    names.sort();
    names.into_iter().map(|name| name.into_string().unwrap()).collect()
}

/// The mapped contents, and how often they had to be written.
fn mapped(cache: &Cache, contents: &[u8]) -> (Vec<u8>, u32) {
    let writes = Cell::new(0);
    let write = |mut file: &File| {
        writes.set(writes.get() + 1);
        file.write_all(contents)
    };
    (cache.map_or_write(|mapped| Ok(mapped.to_vec()), write).unwrap(), writes.get())
}

#[test]
fn a_value_is_loaded_only_with_the_key_that_stored_it() {
    let folder = tempdir().unwrap();
    let value = ("text".to_owned(), 0.1_f64 + 0.2);
    cache(folder.path(), None, 1).store(&value);
    assert_eq!(cache(folder.path(), None, 1).load(), Some(value));
    assert_eq!(cache(folder.path(), None, 2).load::<(String, f64)>(), None);
    assert_eq!(names_in(folder.path()), ["report.cache"]);
}

#[test]
fn a_value_with_any_bit_flipped_or_cut_anywhere_is_ignored() {
    let folder = tempdir().unwrap();
    let (cache, path) = (cache(folder.path(), None, 1), folder.path().join("report.cache"));
    cache.store(&vec![1_u64, 2, 3]);
    let whole = fs::read(&path).unwrap();
    let flipped = (0..whole.len() * 8).map(|bit| {
        let mut bytes = whole.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    let cut = (1..=whole.len()).flat_map(|count| [whole[count..].to_vec(), whole[..count - 1].to_vec()]);
    for damaged in flipped.chain(cut) {
        fs::write(&path, damaged).unwrap();
        assert_eq!(cache.load::<Vec<u64>>(), None);
    }
}

#[test]
fn a_count_that_the_file_cannot_hold_is_refused() {
    let folder = tempdir().unwrap();
    let cache = cache(folder.path(), None, 1);
    cache.store(&u32::MAX);
    assert_eq!(cache.load::<Vec<[u64; 1024]>>(), None);
}

#[test]
fn what_is_too_large_is_not_kept_but_is_still_mapped() {
    let folder = tempdir().unwrap();
    let (cache, large) = (cache(folder.path(), None, 1), vec![7_u8; MAX_BYTES as usize + 1]);
    cache.store(&large);
    assert_eq!(mapped(&cache, &large), (large.clone(), 1));
    assert_eq!(names_in(folder.path()), [""; 0]);

    let fitting = &large[1..];
    assert_eq!([mapped(&cache, fitting), mapped(&cache, b"unused")], [(fitting.to_vec(), 1), (fitting.to_vec(), 0)]);
}

#[test]
fn contents_that_the_reader_refuses_are_written_again() {
    let folder = tempdir().unwrap();
    let cache = cache(folder.path(), None, 1);
    mapped(&cache, b"bad");
    let read = |mapped: Mapped| if *mapped == *b"good" { Ok(()) } else { Err(io::ErrorKind::InvalidData.into()) };
    cache.map_or_write(read, |mut file| file.write_all(b"good")).unwrap();
    assert_eq!(mapped(&cache, b"unused"), (b"good".to_vec(), 0));
}

#[test]
fn a_folder_that_cannot_keep_the_file_costs_one_write() {
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("report.cache")).unwrap();
    for folder in [folder.path(), &folder.path().join("missing")] {
        assert_eq!(mapped(&cache(folder, None, 1), b"contents"), (b"contents".to_vec(), 1));
    }
    assert_eq!(names_in(folder.path()), ["report.cache"]);
}

#[test]
#[cfg(unix)]
fn a_link_is_replaced_and_not_followed() {
    let (folder, elsewhere) = (tempdir().unwrap(), tempdir().unwrap());
    cache(elsewhere.path(), None, 1).store(&1_u8);
    std::os::unix::fs::symlink(elsewhere.path().join("report.cache"), folder.path().join("report.cache")).unwrap();
    let linked = cache(folder.path(), None, 1);
    assert_eq!(linked.load::<u8>(), None);
    linked.store(&2_u8);
    assert_eq!([linked.load(), cache(elsewhere.path(), None, 1).load()], [Some(2_u8), Some(1)]);
}

#[test]
fn a_second_writer_removes_abandoned_drafts_and_spares_the_firsts() {
    let folder = tempdir().unwrap();
    let (first, second) = (cache(folder.path(), None, 1), cache(folder.path(), None, 1));
    let write = |mut file: &File| {
        for abandoned in ["diff.cache.a1B2c3.draft", "viewer.indexa1B2c3"] {
            fs::write(folder.path().join(abandoned), "")?;
        }
        assert_eq!(mapped(&second, b"second"), (b"second".to_vec(), 1));
        file.write_all(b"first")
    };
    assert_eq!(first.map_or_write(|mapped| Ok(mapped.to_vec()), write).unwrap(), b"first");
    assert_eq!(mapped(&second, b"unused"), (b"first".to_vec(), 0));
    assert_eq!(names_in(folder.path()), ["report.cache"]);
}

#[test]
fn only_the_newest_selections_are_kept() {
    let folder = tempdir().unwrap();
    let selections = Vec::from_iter((0..=folder::SELECTIONS_KEPT).map(|number| Some(number.to_string())));
    for (selection, age) in std::iter::once(&None).chain(&selections).zip((1..100).rev()) {
        let cache = cache(folder.path(), selection.as_deref(), 1);
        cache.store(&0_u8);
        let file = File::options().write(true).open(cache.slot.unwrap().path).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
    }
    let kept = selections[1..].iter().chain([&None]).map(|selection| folder::name(Kind::Report, selection.as_deref()));
    assert_eq!(names_in(folder.path()), Vec::from_iter(kept));
}

#[test]
fn the_key_covers_the_traces_files_and_no_cache() {
    let folder = tempdir().unwrap();
    let after_writing = |name: &str, contents: &str| {
        fs::write(folder.path().join(name), contents).unwrap();
        key::files_in(folder.path()).unwrap()
    };
    let files = after_writing("1-0.log", "a");
    for name in ["report.cache", "diff.0a1b2c3d.cache", "survey.cache", "viewer.index", "viewer.index.a1B2c3.draft"] {
        assert_eq!(after_writing(name, ""), files);
    }
    assert_ne!(after_writing("1-0.log", "ab"), files);
}

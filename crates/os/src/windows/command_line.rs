//! A Windows program is given one string, and some, such as `cmd`, split it by rules of their own.

use std::ffi::OsString;
use std::os::windows::ffi::OsStringExt;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::System::Environment::GetCommandLineW;
use windows_sys::Win32::UI::Shell::CommandLineToArgvW;

/// The end of our own command line, exactly as it was typed, if that is where these arguments came from.
pub fn as_typed(arguments: &[OsString]) -> Option<OsString> {
    // SAFETY: the command line lives as long as the process.
    let line = unsafe { until_zero(GetCommandLineW()) };
    let is_blank = |at: usize| [b' ', b'\t'].map(u16::from).contains(&line[at]);
    let starts = (1..line.len()).filter(|&at| is_blank(at - 1) && !is_blank(at));
    // From the left, so that it does not start in the middle of a quoted word.
    starts.map(|at| &line[at..]).find(|end| split(end) == arguments).map(OsString::from_wide)
}

fn split(arguments: &[u16]) -> Vec<OsString> {
    // The first word has other rules.
    let (line, mut count) = (Vec::from_iter("x ".encode_utf16().chain(arguments.iter().copied()).chain([0])), 0);
    // SAFETY: the line ends with a zero, and the list has `count` strings until it is freed.
    unsafe {
        let list = CommandLineToArgvW(line.as_ptr(), &mut count);
        let words = (1..count as usize).map(|index| OsString::from_wide(until_zero(*list.add(index)))).collect();
        LocalFree(list.cast());
        words
    }
}

/// # Safety
/// The text ends with a zero, and outlives the result.
unsafe fn until_zero<'a>(text: *const u16) -> &'a [u16] {
    // SAFETY: passed on to the caller.
    unsafe { std::slice::from_raw_parts(text, (0..).take_while(|&at| *text.add(at) != 0).count()) }
}

//! Gives line tables to a program that is loaded from a binary whose source is known.
//!
//! A binary with line tables would not do, since PoCL before 4.0 drops them. So once the driver has accepted the binary,
//! the program is handed a build of the source in its place. Its own build, and its questions about that, still go to
//! the binary.

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

use clscope_format::api::Function::clReleaseProgram;
use clscope_format::api::Object;
use clscope_format::provenance::{Recipe, Step};
use clscope_format::sha256::{Digest, sha256};

use super::builds::{self, INTEL_OPTION, holds, option_for};
use super::recipe::{Additions, OwnProgram};
use crate::binaries;
use crate::call::Call;
use crate::process::lock;

/// The recipes of the binaries that this process has fetched.
#[derive(Default)]
pub struct Fetched(Mutex<BTreeMap<Digest, Arc<Recipe>>>);

/// Notes the binaries that a successful `clGetProgramInfo` has fetched.
pub fn note_fetch(call: &Call<'_>) {
    // A header may change before the binary is loaded. Only the launcher's cache can tell.
    let has_no_headers = |recipe: &Arc<Recipe>| !recipe.sources().iter().any(|source| holds(source, b"include"));
    if let Some(recipe) = builds::recipe_of(call.args[0]).filter(has_no_headers)
        && let [Some(binary)] = binaries::fetched(call)[..]
    {
        lock(&super::state().fetched.0).insert(binary, recipe);
    }
}

/// Releases the program that a `clCreateProgramWithBinary` has made, and returns another to take its place. `None` leaves
/// it as it is.
pub fn replace(call: &Call<'_>) -> Option<u64> {
    let loaded = call.created().filter(|_| call.succeeded())?;
    builds::forget(loaded.handle());
    let (&[binary], &[device]) = (&binaries::loaded(call)?[..], &loaded.devices()[..]) else { return None };
    super::Runtime::of(device)?;
    let digest = sha256(binary);
    let fetched = lock(&super::state().fetched.0).get(&digest).cloned();
    let recipe = fetched.or_else(|| Some(binaries::cached(&digest)?.recipe)).filter(|recipe| is_repeatable(recipe))?;

    let option = option_for(loaded, &recipe.sources().concat())?;
    let additions =
        Additions { to_compile: &format!(" -w {option}"), to_link: if option == INTEL_OPTION { "" } else { " -g" } };
    let built = OwnProgram::follow(&recipe, additions, loaded.its(Object::Context).ok()?).ok()?;
    // The context may have more devices than the binary was loaded for.
    let built = ManuallyDrop::new(Some(built).filter(|built| built.live().devices().len() == 1)?);
    builds::note_replacement(built.handle(), recipe, binary);
    // SAFETY: the program has not seen this handle, and never will. A failure only leaks it.
    let _ = unsafe { call.driver().count_reference(clReleaseProgram, loaded.handle()) };
    Some(built.handle())
}

/// Whether following the recipe gives an executable, and one that does what the first did.
fn is_repeatable(recipe: &Recipe) -> bool {
    // The last stands where the cache has lost a byte that was not UTF-8.
    let varying = ["__DATE__", "__TIME", "\u{fffd}"];
    let varies = |text: &[u8]| varying.iter().any(|word| holds(text, word.as_bytes()));
    let is_executable = !matches!(recipe.step, Step::Compile { .. }) && !holds(&recipe.options, b"-create-library");
    is_executable && !varies(&recipe.options) && !recipe.sources().into_iter().any(varies)
}

//! Functions that read files. Relative paths start at the root module.

use globset::GlobBuilder;
use walkdir::WalkDir;

use super::Call;
use crate::lang::eval::Eval;
use crate::lang::paths::join_paths;
use crate::lang::syntax::read_text;
use crate::lang::value::Value;

const STEPS_PER_FILE: usize = 100;

pub fn read(call: &Call) -> Eval<String> {
    let path = call.text(0)?;
    call.evaluator.spend(STEPS_PER_FILE)?;
    read_text(&call.evaluator.root.join(&*path)).map_err(|error| {
        call.invalid(
            0,
            format!(
                "names {path}, which cannot be read: {error}. For a module's own file, start with ${{path.module}}/"
            ),
        )
    })
}

pub fn fileexists(call: &Call) -> Eval {
    Ok(call.evaluator.root.join(&*call.text(0)?).is_file().into())
}

pub fn basename(call: &Call) -> Eval {
    Ok(call.text(0)?.trim_end_matches('/').rsplit('/').next().into())
}

pub fn fileset(call: &Call) -> Eval {
    let (folder, pattern) = (call.evaluator.root.join(&*call.text(0)?), join_paths(".", &call.text(1)?));
    let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
    let glob =
        glob.map_err(|error| call.invalid(1, format!("is not a valid pattern: {}", error.kind())))?.compile_matcher();
    // Only the folders that the pattern can reach are walked.
    let literal = &pattern[..pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len())];
    let (fixed, rest) = pattern.split_at(literal.rfind('/').map_or(0, |slash| slash + 1));
    let depth = if rest.contains("**") { usize::MAX } else { rest.matches('/').count() + 1 };
    let start = folder.join(fixed);
    let mut names = Vec::new();
    for entry in WalkDir::new(&start).max_depth(depth).follow_links(true).into_iter().filter(|_| start.is_dir()) {
        call.evaluator.spend(STEPS_PER_FILE)?;
        let entry = entry.map_err(|error| {
            // The error's own text leaves out its cause.
            let cause = error.io_error().map(|cause| format!(": {cause}")).unwrap_or_default();
            call.invalid(0, format!("names a folder that cannot be listed: {error}{cause}"))
        })?;
        let name = join_paths(fixed, &entry.path().strip_prefix(&start).unwrap_or(entry.path()).to_string_lossy());
        if entry.file_type().is_file() && glob.is_match(&name) {
            names.push(name.into());
        }
    }
    Ok(Value::set(names))
}

pub fn templatefile(call: &Call) -> Eval {
    call.evaluator.template_file(&join_paths(".", &call.text(0)?), read(call)?, &call.argument(1, Value::entries)?)
}

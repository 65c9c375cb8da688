//! A plan as a pull-request comment.

use super::diff::Line;
use super::plan::{lines, summary, unwatched};
use super::units::counted;
use crate::plan::Plan;

/// GitHub refuses a comment of more than 65,536 characters.
const COMMENT_BYTES: usize = 60_000;

pub fn comment(plan: &Plan) -> String {
    // In a diff block, a mark colours its line only from the first column.
    let line = |line: &Line| {
        let text = console::strip_ansi_codes(&line.render()).into_owned();
        let lead = match line.mark {
            "+" | "-" => line.mark,
            "~" | "-/+" | "." => "!",
            _ => " ",
        };
        format!("{lead}{}", if lead == line.mark { text.replacen(lead, " ", 1) } else { text }).trim_end().to_owned()
    };
    let notes = unwatched(plan).map(|note| Line::new(0, "", note));
    let mut body = lines(plan).iter().chain(&notes).map(line).collect::<Vec<_>>().join("\n");
    let mut left_out = String::new();
    if body.len() > COMMENT_BYTES {
        let end = body[..body.floor_char_boundary(COMMENT_BYTES)].rfind('\n').unwrap_or(0);
        let rest = counted(body.split_off(end).matches('\n').count(), "more line");
        left_out = format!("\n**Too long for a comment.** `syncform show` prints the whole plan, with {rest}.\n");
    }
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    let details = if body.trim().is_empty() {
        String::new()
    } else {
        format!(
            "\n<details open><summary>Details</summary>\n\n{fence}diff\n{}\n{fence}\n\n</details>\n",
            body.trim_matches('\n')
        )
    };
    format!("### Syncform plan\n\n**{}**\n{left_out}{details}", summary(plan).join("**  \n**"))
}

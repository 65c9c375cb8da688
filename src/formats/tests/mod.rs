mod columnar;
mod delimited;
mod discovery;
mod fuzzing;
mod json;
mod round_trip;
mod streams;

use datafusion::arrow::array::{Array, ArrayRef, StringArray};

use super::*;
use crate::cast::{self, Printer};

fn format(kind: FormatKind) -> Format {
    Format { kind, ..Format::default() }
}

fn csv() -> Format {
    format(FormatKind::Csv)
}

fn text(delimiter: &str) -> Format {
    Format { delimiter: Some(delimiter.into()), ..format(FormatKind::Text) }
}

/// `columns` is like `id int; name string`.
fn layout(format: Format, columns: &str) -> Layout {
    let field = |column: &str| {
        let (name, type_name) = column.trim().split_once(' ').unwrap();
        Field::new(name, ColumnType::portable(type_name).unwrap())
    };
    Layout { format, fields: columns.split(';').map(field).collect(), time_zone: Tz::UTC }
}

fn stored(bytes: impl AsRef<[u8]>) -> Arc<dyn RandomAccess> {
    Arc::new(Bytes::copy_from_slice(bytes.as_ref()))
}

#[derive(Debug, Default)]
struct Loaded {
    /// Values between bars, with `∅` for NULL.
    rows: Vec<String>,
    lines: Vec<u64>,
    rejects: Vec<String>,
    empty_rows: u64,
    batches: Vec<RecordBatch>,
}

fn load_from(layout: &Layout, projection: &[usize], name: &str, file: Arc<dyn RandomAccess>) -> Result<Loaded> {
    let (mut loaded, mut bytes, size) = (Loaded::default(), 0, file.size());
    for chunk in read(Arc::new(layout.clone()), projection.into(), name, file)? {
        let (decoded, _) = decode(&[chunk?])?;
        let cell = |array: &ArrayRef, row| {
            let mut text = Vec::new();
            if array.is_null(row) {
                text.extend("∅".bytes())
            } else {
                Printer::new(array).print(row, &mut text)
            }
            String::from_utf8_lossy(&text).into_owned()
        };
        let row = |row| decoded.batch.columns().iter().map(|array| cell(array, row)).collect::<Vec<_>>().join("|");
        loaded.rows.extend((0..decoded.batch.num_rows()).map(row));
        loaded.lines.extend(decoded.lines);
        loaded.rejects.extend(decoded.rejects.iter().map(Reject::to_string));
        loaded.empty_rows += decoded.empty_rows;
        loaded.batches.push(decoded.batch);
        bytes += decoded.bytes;
    }
    assert_eq!((bytes, loaded.lines.len()), (size, loaded.rows.len()));
    Ok(loaded)
}

fn try_load(layout: &Layout, name: &str, bytes: impl AsRef<[u8]>) -> Result<Loaded> {
    load_from(layout, &(0..layout.fields.len()).collect::<Vec<_>>(), name, stored(bytes))
}

#[track_caller]
fn load(layout: &Layout, bytes: impl AsRef<[u8]>) -> Loaded {
    try_load(layout, "f", bytes).unwrap()
}

/// The rows of a file that has no bad ones.
#[track_caller]
fn rows(layout: &Layout, bytes: impl AsRef<[u8]>) -> Vec<String> {
    let loaded = load(layout, bytes);
    assert_eq!(loaded.rejects, [""; 0]);
    loaded.rows
}

#[track_caller]
fn failure(layout: &Layout, bytes: impl AsRef<[u8]>) -> String {
    try_load(layout, "f", bytes).unwrap_err().detail
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "{text:?} lacks {words:?}");
}

/// One column of texts for each field, converted to its type.
fn batch(layout: &Layout, columns: &[&[Option<&str>]]) -> RecordBatch {
    let column = |(field, texts): (&Field, &&[Option<&str>])| {
        let texts: ArrayRef = Arc::new(StringArray::from(texts.to_vec()));
        let converted = cast::convert(&texts, &field.column_type, &Rules::default()).unwrap();
        assert_eq!(converted.bad, []);
        (field.name.clone(), converted.array)
    };
    RecordBatch::try_from_iter(layout.fields.iter().zip(columns).map(column)).unwrap()
}

fn write(layout: &Layout, batches: &[RecordBatch]) -> Vec<u8> {
    let (mut writer, mut bytes) = (Writer::new(layout).unwrap(), Vec::new());
    for batch in batches {
        writer.write(batch).unwrap();
        bytes.extend(writer.take_output());
        assert!(writer.size() >= bytes.len() as u64);
    }
    [bytes, writer.finish().unwrap()].concat()
}

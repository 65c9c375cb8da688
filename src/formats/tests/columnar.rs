use datafusion::arrow::array::{Int64Array, TimestampMicrosecondArray};
use datafusion::parquet::basic::Type as Physical;
use datafusion::parquet::data_type::{Int96, Int96Type};
use datafusion::parquet::file::reader::{FileReader, SerializedFileReader};
use datafusion::parquet::file::writer::SerializedFileWriter;
use datafusion::parquet::schema::parser::parse_message_type;

use super::*;

/// Rows of `ID` and `name`, in each columnar format.
fn files(ids: impl Iterator<Item = i64> + Clone) -> [(Format, Vec<u8>); 2] {
    let names: ArrayRef = Arc::new(StringArray::from_iter_values(ids.clone().map(|id| format!("n{id}"))));
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(ids));
    let batch = RecordBatch::try_from_iter([("ID", ids), ("name", names)]).unwrap();
    let parquet = layout(format(FormatKind::Parquet), "ID bigint; name string");
    [(format(FormatKind::Orc), orc(&batch)), (parquet.format.clone(), write(&parquet, &[batch]))]
}

fn orc(batch: &RecordBatch) -> Vec<u8> {
    let mut stream = datafusion::arrow::ipc::writer::StreamWriter::try_new(Vec::new(), batch.schema_ref()).unwrap();
    stream.write(batch).unwrap();
    let stream = stream.into_inner().unwrap();
    let batch = orc_arrow::ipc::reader::StreamReader::try_new(&stream[..], None).unwrap().next().unwrap().unwrap();
    let mut bytes = Vec::new();
    let mut writer = orc_rust::ArrowWriterBuilder::new(&mut bytes, batch.schema()).try_build().unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    bytes
}

#[test]
fn columns_pair_by_name_and_convert_exactly() {
    for (format, file) in files([1, 300, 3].into_iter()) {
        let mut table = layout(format.clone(), "label string; id tinyint");
        assert_has(&failure(&table, &file), "The file f has no column \"label\"");
        table.fields[0].aliases = vec!["name".into()];
        let loaded = load(&table, &file);
        assert_eq!((loaded.rows, loaded.lines), (vec!["n1|1".into(), "n3|3".into()], vec![1, 3]));
        assert_eq!(loaded.rejects, ["row 2 of f, column id: \"300\" is outside -128 to 127"]);
        assert_eq!(load_from(&table, &[], "f", stored(&file)).unwrap().lines, [1, 2, 3]);
        assert_has(&failure(&layout(format.clone(), "id date"), &file), "declared as date, but f holds bigint");
        let declared = layout(format.clone(), "ID bigint; name string").fields;
        assert_eq!(discover(&format, "f", stored(&file), false).unwrap(), declared);
    }
}

#[test]
fn row_numbers_run_on_across_chunks() {
    for count in [0, 20_000] {
        for (format, file) in files(1..=count) {
            let loaded = load(&layout(format, "id int"), file);
            assert!(loaded.lines.iter().copied().eq(1..=count as u64));
            assert!(loaded.batches.iter().all(|batch| batch.num_rows() <= 8192));
        }
    }
}

#[test]
fn a_corrupt_file_is_an_error_and_not_a_panic() {
    for (format, file) in files(1..4) {
        let table = layout(format, "id int; name string");
        assert_has(&failure(&table, &file[..file.len() / 2]), "Reading f failed");
        assert_has(&failure(&table, "id,name\n"), "Reading f failed");
        for position in 0..file.len().min(400) {
            let mut damaged = file.clone();
            damaged[position] ^= 0x55;
            drop(try_load(&table, "f", damaged));
        }
    }
}

#[test]
fn times_beyond_2262_do_not_wrap() {
    let last_day = 2_932_896;
    let mut file = Vec::new();
    let schema = Arc::new(parse_message_type("message m { required int96 at; }").unwrap());
    let mut writer = SerializedFileWriter::new(&mut file, schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let julian_day = last_day + 2_440_588;
    column.typed::<Int96Type>().write_batch(&[Int96::from(vec![1000, 0, julian_day])], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
    assert_eq!(rows(&layout(format(FormatKind::Parquet), "at datetime"), file), ["9999-12-31 00:00:00.000001"]);

    let times: ArrayRef = Arc::new(TimestampMicrosecondArray::from(vec![i64::from(last_day) * 86_400_000_000 + 1]));
    let file = orc(&RecordBatch::try_from_iter([("at", times)]).unwrap());
    assert_eq!(rows(&layout(format(FormatKind::Orc), "at datetime"), file), ["9999-12-31 00:00:00.000001"]);
}

#[test]
fn parquet_is_written_with_natural_types() {
    let mut table = layout(format(FormatKind::Parquet), "a tinyint; b int; c bigint; d string");
    table.fields.extend([Field::new("e", ColumnType::unsigned(32)), Field::new("f", ColumnType::unsigned(64))]);
    let file = write(&table, &[]);
    assert_eq!(discover(&table.format, "f", stored(&file), false).unwrap(), table.fields);
    let reader = SerializedFileReader::new(Bytes::from(file)).unwrap();
    let physical = |column| reader.metadata().file_metadata().schema_descr().column(column).physical_type();
    assert_eq!([1, 2, 4].map(physical), [Physical::INT32, Physical::INT64, Physical::INT32]);
}

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use futures::future::join_all;
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_128;

use super::mock::{Fault, Mock};
use super::*;
use crate::model::{Bucket, Credentials, Diagnostic, Secret, Service};

pub fn bucket(service: Service, endpoint: &str, name: &str, prefix: &str, id: &str, secret: &str) -> Box<Bucket> {
    Box::new(Bucket {
        service,
        name: name.into(),
        prefix: prefix.into(),
        endpoint: Some(endpoint.into()),
        region: Some("us-east-1".into()),
        credentials: Credentials::Keys { id: Secret::new(id), secret: Secret::new(secret), token: None },
    })
}

pub fn test_variable(name: &str) -> String {
    std::env::var(format!("SYNCFORM_TEST_{name}")).expect("scripts/test sets the SYNCFORM_TEST_* variables")
}

/// A prefix of its own in MinIO.
pub fn minio(service: Service) -> Box<Bucket> {
    let [endpoint, name, id, secret] = ["S3", "S3_BUCKET", "S3_KEY", "S3_SECRET"].map(test_variable);
    bucket(service, &endpoint, &name, &format!("objects/{} #1", uuid::Uuid::new_v4()), &id, &secret)
}

fn open(bucket: Box<Bucket>) -> Objects {
    Objects::open(&Location::Bucket(bucket)).unwrap()
}

fn folder() -> (TempDir, Objects) {
    let temp = TempDir::new().unwrap();
    let objects = Objects::open(&Location::Folder(temp.path().join("root").to_str().unwrap().into())).unwrap();
    (temp, objects)
}

async fn mock() -> (Mock, Objects) {
    let mock = Mock::start().await;
    let objects = Objects::open(&mock.location()).unwrap();
    (mock, objects)
}

fn paths(files: Vec<FileVersion>) -> String {
    files.into_iter().map(|file| file.path).collect::<Vec<_>>().join(", ")
}

async fn found(objects: &Objects, pattern: &str, ready_file: Option<&str>) -> Option<String> {
    objects.find(pattern, ready_file).await.unwrap().map(paths)
}

async fn stored(objects: &Objects, path: &str, content: &[u8]) -> FileVersion {
    objects.put(path, Bytes::copy_from_slice(content)).await.unwrap();
    objects.find(path, None).await.unwrap().unwrap().remove(0)
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    bytes
}

async fn check_finding(objects: &Objects) {
    assert_eq!(found(objects, "t", None).await, None);
    let odd = "odd [1]/订单 #2 100%25+&.csv";
    for path in ["t/a.csv", "t/b.txt", "t/.crc", "t/_tmp/c.csv", "t/d=1/e.csv", "t/d=1/_OK", "t/d=1/h/f.csv"] {
        objects.put(path, "x".into()).await.unwrap();
    }
    for path in ["t/d=2/g.csv", "t2/h.csv", "t2/READY", "_in/i.csv", "none/_OK", odd] {
        objects.put(path, Bytes::new()).await.unwrap();
    }
    let all = "t/a.csv, t/b.txt, t/d=1/e.csv, t/d=1/h/f.csv, t/d=2/g.csv";
    for (pattern, ready_file, expected) in [
        ("t", None, Some(all)),
        ("t/", None, Some(all)),
        ("t/a.csv", None, Some("t/a.csv")),
        ("t/a.csv/", None, None),
        ("t/a", None, None),
        ("t/*.csv", None, Some("t/a.csv")),
        ("t/**/*.csv", None, Some("t/a.csv, t/d=1/e.csv, t/d=1/h/f.csv, t/d=2/g.csv")),
        ("t/d=[1]", None, Some("t/d=1/e.csv, t/d=1/h/f.csv")),
        ("t/*/", None, Some("t/d=1/e.csv, t/d=1/h/f.csv, t/d=2/g.csv")),
        ("t?/*.{csv,txt}", None, Some("t2/h.csv")),
        ("t/*.orc", None, Some("")),
        ("missing/*.csv", None, None),
        ("none", None, Some("")),
        ("_in", None, Some("_in/i.csv")),
        ("odd [1]", None, Some(odd)),
        (odd, None, Some(odd)),
        ("t", Some("_OK"), Some("t/d=1/e.csv, t/d=1/h/f.csv")),
        ("t/*/*.csv", Some("_OK"), Some("t/d=1/e.csv")),
        ("t/d=1/h", Some("_OK"), Some("")),
        ("t/d=1/e.csv", Some("_OK"), Some("t/d=1/e.csv")),
        ("t/a.csv", Some("_OK"), Some("")),
        ("", Some("READY"), Some("t2/h.csv")),
    ] {
        assert_eq!(found(objects, pattern, ready_file).await.as_deref(), expected, "{pattern} {ready_file:?}");
    }
    assert_eq!(objects.find("t/[a", None).await.unwrap_err().summary, "Invalid file pattern");
    assert_eq!(paths(objects.list("t/d=1/").await.unwrap()), "t/d=1/_OK, t/d=1/e.csv, t/d=1/h/f.csv");
    assert_eq!(objects.list("missing").await.unwrap(), []);
}

async fn check_reading(objects: &Objects) {
    let content = noise(9_000_001);
    let hash = Fingerprint::from(xxh3_128(&content));
    let file = stored(objects, "read/大 #%.bin", &content).await;
    assert_eq!(objects.list("read").await.unwrap(), std::slice::from_ref(&file));
    assert_eq!(objects.content_hash(&file).await.unwrap(), hash);

    let reader = objects.reader(&file);
    let reader = blocking(move || {
        assert_eq!(reader.read(8_999_990..u64::MAX).unwrap(), content[8_999_990..]);
        assert_eq!(reader.read(0..10).unwrap(), content[..10]);
        for (index, expected) in content.chunks(700_001).enumerate() {
            assert_eq!(reader.content_hash(), None);
            let start = index as u64 * 700_001;
            assert!(reader.read(start..start + 700_001).unwrap() == expected);
        }
        assert_eq!(reader.content_hash(), Some(hash));
        assert!(reader.read(1..9_000_000).unwrap() == content[1..9_000_000]);
        reader
    })
    .await;

    let empty = stored(objects, &file.path, b"").await;
    assert_eq!(objects.reader(&empty).content_hash(), Some(xxh3_128(b"").into()));
    let error = blocking(move || reader.read(0..1)).await.unwrap_err();
    assert_eq!(error.downcast::<Diagnostic>().unwrap().summary, "File changed");
    objects.delete(&file.path).await.unwrap();
    assert_eq!(objects.content_hash(&file).await.unwrap_err().summary, "File changed");
}

async fn check_creating(objects: &Objects) {
    let won = join_all((0..8).map(|rival: u8| objects.create("race/one", vec![rival].into()))).await;
    let winners: Vec<_> = (0..8).filter(|rival| *won[*rival as usize].as_ref().unwrap()).collect();
    assert_eq!(objects.get("race/one").await.unwrap().unwrap(), winners);
    assert!(objects.create("race/one", winners.into()).await.unwrap());
    assert_eq!(paths(objects.list("race").await.unwrap()), "race/one");
    assert!(objects.age("race/one").await.unwrap().is_some());
    assert_eq!(objects.age("race/two").await.unwrap(), None);
}

async fn check_uploading(objects: &Objects) {
    for size in [0, 10, 12_000_000] {
        let content = noise(size);
        let mut upload = objects.upload("up/_new/a #1%").await.unwrap();
        for piece in content.chunks(7_000_000) {
            upload.write(piece.to_vec()).await.unwrap();
        }
        assert_eq!(objects.get("up/_new/a #1%").await.unwrap(), None);
        assert_eq!(upload.finish().await.unwrap(), size as u64);
        assert!(objects.rename("up/_new/a #1%", "up/[甲]/b").await.unwrap());
        assert!(!objects.rename("up/_new/a #1%", "up/[甲]/b").await.unwrap());
        assert!(objects.get("up/[甲]/b").await.unwrap().unwrap() == content);

        let mut upload = objects.upload("up/aborted/c").await.unwrap();
        upload.write(content).await.unwrap();
        upload.abort().await;
        assert_eq!(paths(objects.list("up").await.unwrap()), "up/[甲]/b");
    }
    for _ in 0..2 {
        objects.delete("up/[甲]/b").await.unwrap();
    }
    assert_eq!(found(objects, "up", None).await, None);
    assert!(objects.put("../outside", Bytes::new()).await.is_err());
}

#[tokio::test]
async fn a_folder_keeps_the_contract() {
    let (_temp, objects) = folder();
    check_finding(&objects).await;
    check_reading(&objects).await;
    check_creating(&objects).await;
    check_uploading(&objects).await;
}

#[tokio::test]
async fn oss_keeps_the_contract() {
    let (_mock, objects) = mock().await;
    check_finding(&objects).await;
    check_reading(&objects).await;
    check_creating(&objects).await;
}

#[tokio::test]
#[ignore = "needs scripts/test"]
async fn minio_keeps_the_contract() {
    let objects = open(minio(Service::S3));
    check_finding(&objects).await;
    check_reading(&objects).await;
    check_creating(&objects).await;
    check_uploading(&objects).await;
    check_creating(&open(minio(Service::Oss))).await;

    let Root::Bucket(client) = &objects.0 else { unreachable!() };
    let content = noise(6_000_000);
    client.copy_in_parts(&stored(&objects, "large", &content).await, "copy").await.unwrap();
    assert!(objects.get("copy").await.unwrap().unwrap() == content);
}

#[tokio::test]
#[ignore = "needs scripts/test"]
async fn wrong_keys_and_buckets_are_named_without_secrets() {
    let [endpoint, name, id, secret] = ["S3", "S3_BUCKET", "S3_KEY", "S3_SECRET"].map(test_variable);
    for (name, id, secret, expected) in [
        (&*name, "unknown-id", &*secret, "does not know the access key id"),
        (&name, &id, "wrong-secret", "the secret does not belong"),
        ("no-such-bucket", &id, &secret, "there is no bucket at"),
    ] {
        let objects = open(bucket(Service::S3, &endpoint, name, "p", id, secret));
        let mut upload = objects.upload("f").await.unwrap();
        upload.write(vec![1]).await.unwrap();
        for error in [
            objects.find("f", None).await.unwrap_err(),
            objects.get("f").await.unwrap_err(),
            objects.create("f", "x".into()).await.unwrap_err(),
            objects.delete("f").await.unwrap_err(),
            upload.finish().await.unwrap_err(),
        ] {
            let text = error.to_string();
            assert!(text.contains(expected) && ![id, secret, "<"].iter().any(|it| text.contains(it)), "{text}");
        }
    }
}

#[tokio::test]
async fn an_endpoint_that_is_no_store_is_an_error() {
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = format!("http://{}", reserved.local_addr().unwrap());
    let web_server = Mock::start().await;
    for (endpoint, expected) in [(&closed, "Connection refused"), (&web_server.address, "not a bucket's listing")] {
        let error = open(bucket(Service::S3, endpoint, "other", "", "id", "secret")).find("", None).await.unwrap_err();
        assert!(error.summary == "Cannot reach the bucket" && error.detail.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn a_versioned_oss_bucket_is_refused() {
    let (mock, objects) = mock().await;
    mock.state().versioned = true;
    assert_eq!(objects.create("a", "x".into()).await.unwrap_err().summary, "Bucket cannot exclude other writers");
    assert!(mock.state().objects.is_empty());
}

#[tokio::test]
async fn transient_faults_are_retried() {
    let (mock, objects) = mock().await;
    let file = stored(&objects, "t/a", b"0123456789").await;
    assert!(objects.create("first", "x".into()).await.unwrap());
    for (fault, path) in [(Fault::Busy, "b"), (Fault::LostReply, "c"), (Fault::CutBody, "d")] {
        mock.state().faults.push_back(fault);
        assert_eq!(objects.content_hash(&file).await.unwrap(), xxh3_128(b"0123456789").into());
        mock.state().faults.push_back(fault);
        assert_eq!(found(&objects, "t", None).await.unwrap(), "t/a");
        mock.state().faults.push_back(fault);
        assert!(objects.create(path, "mine".into()).await.unwrap());
        mock.state().faults.push_back(fault);
        objects.delete(path).await.unwrap();
        assert!(!mock.state().objects.contains_key(path));
    }
}

#[tokio::test]
async fn folder_markers_are_not_files() {
    let (mock, objects) = mock().await;
    mock.state().objects.extend(["t/", "t/empty/", "t/full/", "t/full/a"].map(|key| (key.into(), (Vec::new(), 0))));
    assert_eq!(found(&objects, "t", None).await.unwrap(), "t/full/a");
    assert_eq!(found(&objects, "t/empty", None).await.unwrap(), "");
    assert_eq!(paths(objects.list("").await.unwrap()), "t/full/a");
}

#[tokio::test]
async fn small_reads_in_order_share_requests() {
    let (mock, objects) = mock().await;
    let reader = objects.reader(&stored(&objects, "a", &noise(3_000_000)).await);
    mock.state().requests.clear();
    blocking(move || (0..300).for_each(|index| drop(reader.read(index * 10_000..(index + 1) * 10_000).unwrap()))).await;
    assert_eq!(mock.state().requests.len(), 3);
}

#[tokio::test]
async fn an_edit_that_restores_the_modification_time_is_noticed() {
    let (_temp, objects) = folder();
    let before = stored(&objects, "a", b"old").await;
    let modified = fs::metadata(objects.url("a")).unwrap().modified().unwrap();
    // File times advance in ticks of a few milliseconds.
    tokio::time::sleep(Duration::from_millis(30)).await;
    fs::write(objects.url("a"), "new").unwrap();
    File::open(objects.url("a")).unwrap().set_modified(modified).unwrap();
    assert_eq!(objects.content_hash(&before).await.unwrap_err().summary, "File changed");
}

#[tokio::test]
async fn links_are_followed_and_a_broken_one_matters_only_as_data() {
    let (_temp, objects) = folder();
    stored(&objects, "real/a.csv", b"x").await;
    stored(&objects, "t/b.csv", b"x").await;
    symlink("../real", objects.url("t/linked")).unwrap();
    symlink("nowhere", objects.url("t/.editor-lock")).unwrap();
    assert_eq!(found(&objects, "t", None).await.unwrap(), "t/b.csv, t/linked/a.csv");
    symlink("nowhere", objects.url("t/c.txt")).unwrap();
    assert_eq!(found(&objects, "t/*.csv", None).await.unwrap(), "t/b.csv");
    assert!(objects.find("t", None).await.unwrap_err().detail.contains("t/c.txt"));
}

#[tokio::test]
async fn deleting_removes_what_a_killed_upload_left() {
    let (_temp, objects) = folder();
    std::mem::forget(objects.upload("a/b/c").await.unwrap());
    objects.delete("a/b/c").await.unwrap();
    assert_eq!(fs::read_dir(objects.url("")).unwrap().count(), 0);
}

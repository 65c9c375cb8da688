use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const MESSY: &str = r#"# Orders   
table   "orders"{
schema=schema . db   # where
	primary_key=[ "id" ,"é" ]// key

    options={
a=1
  long_name=-2 - -3
  }
  column "id" {type="int"}
  lifecycle {   }
 sql = <<-EOT
      keep   =  ${ this }  
 EOT
 x=[for k,v in var.m:upper (k)if ! v [0]&&a>=1]
  yy=f({
"a" : "${ g("}") }  #" /* c */
  },[ for x in[1]:x ] ...)
}"#;

const TIDY: &str = r#"# Orders
table "orders" {
  schema      = schema.db   # where
  primary_key = ["id", "é"] // key

  options = {
    a         = 1
    long_name = -2 - -3
  }
  column "id" { type = "int" }
  lifecycle {}
  sql = <<-EOT
      keep   =  ${ this }  
 EOT
  x   = [for k, v in var.m : upper(k) if !v[0] && a >= 1]
  yy = f({
    "a" : "${ g("}") }  #" /* c */
  }, [for x in [1] : x]...)
}
"#;

#[test]
fn files_get_terraforms_layout() {
    assert_eq!(format("a.hcl", MESSY).unwrap(), TIDY);
    assert_eq!(format("a.hcl", TIDY).unwrap(), TIDY);
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(format("a.hcl", &windows(MESSY)).unwrap(), windows(TIDY));
    assert_eq!(format("a.sfvars", "a=<<E\nE\nbb=<<E\n x\nE\n\n").unwrap(), "a  = <<E\nE\nbb = <<E\n x\nE\n");
    assert_eq!(format("a.hcl", " \n").unwrap(), "");
    assert_eq!(format!("{:?}", format("a.hcl", "a = 1\nb = = 2").unwrap_err().span.unwrap()), "a.hcl:2");
}

#[test]
fn a_heredoc_that_holds_its_own_delimiter_is_never_respaced() {
    let tidy = "a = <<END\nEND  AS x\nCASE\n  END  AS y\nEND\n";
    assert_eq!(format("a.sfvars", &tidy.replace(" = ", "=")).unwrap(), tidy);
    let text = "a = <<END\n%{ if true }CASE\nEND\n  AS x%{ endif }\nEND\n";
    assert_eq!(format("a.sfvars", text).unwrap_err().summary, "File cannot be formatted");
}

#[test]
fn values_print_as_hcl() {
    let original = json!({"a": 1, "for": [true, null, {}], "b c": "${x}", "long": []});
    let printed = render_value(&original);
    assert_eq!(
        printed,
        "{\n  a = 1\n  \"for\" = [\n    true,\n    null,\n    {},\n  ]\n  \"b c\" = \"$${x}\"\n  long  = []\n}"
    );
    assert_eq!(value(&printed), original);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn quoted_text_reads_back(text in r#"[$%{}"\\\n\r\t\x00\x7fé~a ]{0,10}"#) {
        prop_assert_eq!(value(&quote(&text)), text);
    }

    #[test]
    fn damaged_files_are_refused_or_only_respaced(at in 0..MESSY.len(), cut in 0..4_usize, put in r#"[-"{}\[\]$<\n\r #/*.1é\\]{0,2}"#) {
        let (start, end) = (MESSY.floor_char_boundary(at), MESSY.floor_char_boundary(at + cut));
        let damaged = [&MESSY[..start], &put, &MESSY[end..]].concat();
        if let Ok(formatted) = format("a.hcl", &damaged) {
            let ink = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(ink(&formatted), ink(&damaged));
            prop_assert_eq!(format("a.hcl", &formatted).unwrap(), formatted);
        }
    }
}

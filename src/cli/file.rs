//! A Tesseract's inputs as a TOML or JSON file, which may name other files.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::local::Local;
use super::{Error, Result};
use crate::protocol::{Endpoint, Json, Request, Value};

pub struct InputsFile<'p> {
    path: &'p Path,
    text: String,
}

impl<'p> InputsFile<'p> {
    /// Takes UTF-8, and UTF-16 with a byte-order mark.
    pub fn read(path: &'p Path) -> Result<Self> {
        Ok(Self { path, text: encoding_rs::UTF_8.decode(&read(path)?).0.into_owned() })
    }

    /// Where a file that it names is.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.path.with_file_name(name)
    }

    /// As the body of a request, with the STL file that each `file` names put in its place.
    pub fn body(&self) -> Result<Json<'_>> {
        let is_json = self.path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
        let inputs = if is_json || self.text.trim_start().starts_with('{') {
            Json::parse(&self.text).map_err(|error| format!("it is not JSON: {error}"))
        } else {
            toml::Deserializer::parse(&self.text).and_then(Json::read).map_err(|error| error.to_string())
        };
        let mut inputs = inputs.map_err(|error| unreadable(self.path, error))?;
        self.embed_files(&mut inputs)?;
        // The body of a request will do as well.
        Ok(match inputs {
            Json::Object(members) if members.len() == 1 && members[0].0 == "inputs" => Json::Object(members),
            inputs => Json::Object(vec![("inputs".into(), inputs)]),
        })
    }

    fn embed_files(&self, json: &mut Json) -> Result {
        match json {
            Json::List(items) => items.iter_mut().try_for_each(|item| self.embed_files(item)),
            Json::Object(members) => members.iter_mut().try_for_each(|member| {
                if let ("file", Json::Text(name)) = (&*member.0, &member.1) {
                    *member =
                        ("base64".into(), Json::Text(STANDARD.encode(read(&self.beside(name))?).into()));
                }
                self.embed_files(&mut member.1)
            }),
            _ => Ok(()),
        }
    }
}

/// The checked inputs of a body, with each of `changes` put at its dotted path.
pub fn checked<'a>(local: &Local, mut body: Json<'a>, changes: Vec<(&str, Json<'a>)>) -> Result<Value> {
    changes.into_iter().for_each(|(path, value)| put(&mut body, &format!("inputs.{path}"), value));
    Ok(Request::decode(&*local.tesseract, Endpoint::Apply, body, &mut local.intake())?.inputs)
}

/// The folder for what is made from the file at `path`: the one `given`, or the file's name with `.out`.
pub fn output_folder(given: Option<PathBuf>, path: &Path) -> Result<PathBuf> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let folder = given.unwrap_or_else(|| format!("{name}.out").into());
    std::fs::create_dir_all(&folder)
        .map_err(|error| Error::Usage(format!("cannot write to {}: {error}", folder.display())))?;
    Ok(folder)
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| unreadable(path, error))
}

pub fn unreadable(path: &Path, cause: impl Display) -> Error {
    Error::Usage(format!("cannot read {}: {cause}", path.display()))
}

pub fn member<'j, 'a>(json: &'j mut Json<'a>, path: &str) -> Option<&'j mut Json<'a>> {
    path.split('.').try_fold(json, |json, name| match json {
        Json::Object(members) => {
            members.iter_mut().find(|member| member.0 == name).map(|member| &mut member.1)
        }
        _ => None,
    })
}

/// Makes the objects along `path` that are missing. Anything else in the way is left for the schema to refuse.
fn put<'a>(json: &mut Json<'a>, path: &str, value: Json<'a>) {
    if path.is_empty() {
        *json = value;
    } else if *json == Json::Null {
        *json = Json::Object(Vec::new());
        put(json, path, value);
    } else if let Json::Object(members) = json {
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        let index = members.iter().position(|member| member.0 == name).unwrap_or_else(|| {
            members.push((name.to_owned().into(), Json::Null));
            members.len() - 1
        });
        put(&mut members[index].1, rest, value);
    }
}

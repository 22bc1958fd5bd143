//! NumPy's `.npy` files.

use std::io::{self, BufWriter};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};

use super::{Result, file};
use crate::protocol::{Array, ArrayType, Dtype};

/// Reads any real dtype, in either byte order and either axis order.
pub fn read(path: &Path) -> Result<Array> {
    parse(&mut file::read(path)?).map_err(|error| file::unreadable(path, error))
}

fn parse(file: &mut [u8]) -> io::Result<Array> {
    if file.starts_with(b"PK") {
        return Err(io::Error::other("it is a .npz archive; save the one array with numpy.save"));
    }
    let mut rest = &*file;
    let header = NpyHeader::from_reader(&mut rest)
        .map_err(|e| io::Error::other(format!("it is not a .npy file: {e}")))?;
    let unsupported =
        || io::Error::other(format!("its dtype {} is not a real number", header.dtype().descr()));
    let DType::Plain(element) = header.dtype() else { return Err(unsupported()) };
    let bits = element.size_field().saturating_mul(8);
    let name = match element.type_char() {
        TypeChar::Bool => "bool".into(),
        TypeChar::Int => format!("int{bits}"),
        TypeChar::Uint => format!("uint{bits}"),
        TypeChar::Float => format!("float{bits}"),
        _ => return Err(unsupported()),
    };
    let dtype = Dtype::from_name(&name).ok_or_else(unsupported)?;
    let kind = ArrayType { shape: header.shape().iter().map(|&length| length as usize).collect(), dtype };

    let start = file.len() - rest.len();
    let data = file[start..].get_mut(..kind.elements().saturating_mul(dtype.size()));
    let data =
        data.ok_or_else(|| io::Error::other(format!("it is too short for its shape {:?}", kind.shape)))?;
    if element.endianness() == Endianness::Big {
        data.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    let values = dtype.read(data);
    if header.order() == Order::C {
        return Ok(kind.with(values));
    }
    let stored_at = |mut index: usize| {
        let axes = kind.shape.iter().zip(header.strides()).rev();
        axes.fold(0, |offset, (length, &stride)| {
            let position = index % length;
            index /= length;
            offset + position * stride as usize
        })
    };
    let values = (0..values.len()).map(|index| values[stored_at(index)]).collect();
    Ok(kind.with(values))
}

pub fn write(file: impl io::Write, array: &Array) -> io::Result<()> {
    let shape: Vec<_> = array.kind.shape.iter().map(|&length| length as u64).collect();
    let options = npyz::WriteOptions::new().default_dtype().shape(&shape);
    let mut writer = options.writer(BufWriter::new(file)).begin_nd()?;
    writer.extend(array.values.iter().copied())?;
    writer.finish()
}

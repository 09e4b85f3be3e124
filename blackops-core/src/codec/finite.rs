//! A serializer that only looks for floats that JSON cannot hold.

use std::fmt::Error;

use serde::ser::{self, Serialize, Serializer};

#[derive(Clone, Copy)]
pub(super) struct Finite;

type Checked = Result<(), Error>;

/// Methods that ignore their arguments, and give `$result`.
macro_rules! ignore {
    ($output:ty = $result:expr; $($method:ident($($argument:ty),*))+) => {$(
        fn $method(self, $(_: $argument),*) -> Result<$output, Error> {
            Ok($result)
        }
    )+};
}

/// Methods that look at their last argument.
macro_rules! descend {
    ($receiver:ty; $($method:ident($($argument:ty),*))+) => {$(
        fn $method<T: Serialize + ?Sized>(self: $receiver, $(_: $argument,)* inner: &T) -> Checked {
            inner.serialize(Finite)
        }
    )+};
}

impl Serializer for Finite {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, number: f32) -> Checked {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Checked {
        if number.is_finite() { Ok(()) } else { Err(Error) }
    }

    ignore! { () = ();
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_none() serialize_unit() serialize_unit_struct(&'static str)
        serialize_unit_variant(&'static str, u32, &'static str)
    }

    ignore! { Self = Finite;
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_struct(&'static str, usize) serialize_tuple_struct(&'static str, usize)
        serialize_tuple_variant(&'static str, u32, &'static str, usize)
        serialize_struct_variant(&'static str, u32, &'static str, usize)
    }

    descend! { Self;
        serialize_some() serialize_newtype_struct(&'static str)
        serialize_newtype_variant(&'static str, u32, &'static str)
    }
}

macro_rules! compounds {
    ($($trait:ident { $($methods:tt)+ })+) => {$(
        impl ser::$trait for Finite {
            type Ok = ();
            type Error = Error;

            descend! { &mut Self; $($methods)+ }
            ignore! { () = (); end() }
        }
    )+};
}

compounds! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(&'static str) }
    SerializeStructVariant { serialize_field(&'static str) }
}

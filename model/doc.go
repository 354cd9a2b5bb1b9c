// Package model is what a recording says. The middleware and the proxy write these types as spans,
// and every reader gets them back joined into a [Recording].
//
// A field's attr tag is its attribute's key, and "-" marks a field that the reader fills in. In a
// Recording no Object, Notes or Steps pointer is nil, and equal Objects are one pointer. Objects,
// lists and strings are shared between spans, so never change them.
package model

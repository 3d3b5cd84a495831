package record

// A batch that is encrypted at rest keeps its shape: the header, and then
// ciphertext in place of the records. Its length and CRC are those of what is
// stored, since a CRC of the records would tell something of them.
const encryptedMagic = 0x80 | magic

// Encrypted reports whether the batch is in its stored, encrypted form, which
// Validate refuses from outside.
func (b Batch) Encrypted() bool { return b[magicAt] == encryptedMagic }

// MarkEncrypted completes a batch whose records have just been encrypted.
func (b Batch) MarkEncrypted() Batch {
	b[magicAt] = encryptedMagic
	return b.finish()
}

// MarkDecrypted undoes MarkEncrypted, for a batch that has its records back.
func (b Batch) MarkDecrypted() Batch {
	b[magicAt] = magic
	return b.finish()
}

// Old BMCs have certificates with negative serials and short keys. Go takes those only for a whole
// program, so transport.Strict refuses them again wherever certificates are checked.

//go:debug x509negativeserial=1
//go:debug rsa1024min=0

package main

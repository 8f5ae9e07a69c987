hermes-pkcs11(7) "Hermes"

# NAME

hermes-pkcs11 - PKCS#11 module for private keys that are split over nodes

# DESCRIPTION

_hermes-pkcs11.so_ makes a token of each Hermes key file in a directory, and
asks the nodes for each signature or decryption. It serves programs that load no
OpenSSL provider, such as OpenSSH, GnuTLS, NSS and Java.

There is no PIN, and any is accepted. Whoever can read a key file can use its
token. The directory is read once, when a program starts the module.

The module leaves out a file that it cannot use, and cannot say why. Test the
whole path as the program's user:

```
hermes-dealer check /etc/hermes/keys/www.key --pkcs11
```

# FILES

_/etc/hermes/keys/NAME.key_
	A key file. Its token and keys have the label NAME, cut to 32 bytes.

_/etc/hermes/keys/NAME.crt_
	The key's certificate and its chain, in PEM or DER. Java and NSS need it.

_/usr/share/p11-kit/modules/hermes.module_
	Registers the module with p11-kit.

# ENVIRONMENT

A setuid or setgid program ignores these.

*HERMES_KEY_DIR*
	The directory to use in place of _/etc/hermes/keys_.

*HERMES_TIMEOUT_MS*
	How long one operation may wait for the nodes. The default is 5000.

*HERMES_HEDGE_MS*
	How long the first nodes have before the others are asked too. The default
	is 100. Both take 1 to 600000, and the module does not start with any other
	value.

# SEE ALSO

*hermes-dealer*(1), *hermes-provider*(7), *pkcs11.conf*(5), and pkcs11.md in the
manual, which the Debian package hermes-dealer puts in _/usr/share/doc_.

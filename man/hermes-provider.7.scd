hermes-provider(7) "Hermes"

# NAME

hermes-provider - OpenSSL provider for private keys that are split over nodes

# DESCRIPTION

With _hermes.so_ active, a program that uses OpenSSL 3 or later loads a Hermes
key file in place of a private key, and asks the nodes for each signature.
Ordinary keys work as before.

Installing it activates nothing. Activate it for every program, and test the
whole path:

```
hermes-dealer activate
hermes-dealer check www.key --cert www.crt
```

For one program only, start it with OPENSSL_CONF naming the output of
*hermes-dealer openssl-conf*.

Most servers need a restart, not a reload, to activate a provider. Postfix and
Dovecot clear their environment, and take the file's name from a setting.

# SEE ALSO

*hermes-dealer*(1), *hermes-pkcs11*(7), *hermes-auxd*(8), *config*(5ssl), and
provider.md in the manual, which the Debian package hermes-dealer puts in
_/usr/share/doc_.

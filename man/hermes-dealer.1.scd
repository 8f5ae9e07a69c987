hermes-dealer(1) "Hermes"

# NAME

hermes-dealer - split private keys over Hermes nodes and look after them

# SYNOPSIS

*hermes-dealer* [*--identity* _FILE_]... _COMMAND_ [_ARGUMENT_...]

# COMMANDS

*init* *--out* _DIR_ _NAME=HOST:PORT_...
	Create the role files of a cluster of 2 to 16 nodes.

*split* _KEYFILE_ *--name* _NAME_ *--threshold* _K_ *--out* _FILE_
	Split a key so that any _K_ nodes can use it, and write the key file that
	replaces it. _KEYFILE_ holds an RSA, EC or Ed25519 key, as PEM, DER, PKCS#12
	or in OpenSSH's format. Takes *--allow*, *--rate* and *--passin*.

*keygen* *--name* _NAME_ *--threshold* _K_ *--out* _FILE_ [*--curve* _CURVE_ | *--type* ed25519|rsa:_BITS_]
	Generate a key on P-256, P-384 or P-521, or an Ed25519 key, that never exists
	whole. An RSA key is made in the dealer's secret memory, dealt and never
	written. Takes *--allow* and *--rate*.

*reshare* [_NAME_...] [*--quiet*] [*--from-key* _KEYFILE_ [*--threshold* _K_]]
	Replace the shares of the named keys, or of all keys. With *--from-key*, make
	one key's new shares from its original private key. With *--ensure* and
	*--max-age* _SECONDS_, leave out the keys whose epoch is younger.

*status* [*--json*] [*--max-age* _SECONDS_]
	Show nodes, keys and epochs. The status is degraded if a key has not been
	reshared within *--max-age*, or a node has a link alarm or a policy fork.

*grant* _NAME_ *--client* _CLIENT_ *--out* _FILE_ [*--rate* _PER_SECOND_]
	Write one more key file, for another host. Takes *--allow*.

*revoke* _NAME_|*--all-keys* *--client* _CLIENT_
	Make a key file stop working. If the nodes that it cannot reach are enough
	to sign, it fails and names them. Repeat it until it succeeds.

*delete* _NAME_ *--yes*
	Erase a key on every node. It needs a majority of the nodes, and fails like
	*revoke* if the nodes that it cannot reach are enough to sign.

*node add* _NAME=HOST:PORT_ *--out* _FILE_
	Add a node, and write its role file.

*node replace* _NAME_[=_HOST:PORT_] *--out* _FILE_
	Give a node a new role file, and perhaps a new address.

*node remove* _NAME_
	Take a node out of the roster.

*node move* _NAME=HOST:PORT_...
	Give nodes new addresses, and keep their role files. It dials the new
	addresses too, so it works when every old one is gone. Without *--unsafe*, it
	refuses if a key would stop because moved nodes do not answer there.

*cron replace* *--out* _FILE_
	Write a new cron.pem, and make the old one stop working.

*describe* *--out* _FILE_
	Write the cluster's public description, for *admin new*. Any role may.

*admin new* *--cluster* _FILE_ *--out* _FILE_
	Make an admin's role file from a description, and print its pin. It needs no
	role and no network. Takes *--passout*.

*policy show* [*--json*]
	Show the version, hash, quorum, admins, issuers and settings.

*policy set* [*--admin* _NAME=PIN_]... [*--quorum* _M_] [*--link-keys* on|off] [*--backups* on|off]
	Make the next policy. *--admin* gives the whole new list, and what is not
	named stays. It needs every node, a quorum of the present admins and a quorum
	of the new ones. With link keys on, a wiped node needs *node replace*.

*issuer add* _NAME_ *--prefix* _PREFIX_ [*--max-keys* _N_] *--out* _FILE_
	Write a role file that may make and manage up to _N_ keys (100 by default)
	whose names begin with _PREFIX_. It is a policy change. Takes *--passout*.

*issuer remove* _NAME_
	Retire an issuer. Its keys keep working, under the admins.

*approve* _FILE_ [*--yes*]
	Say what a proposal changes, ask, and sign it in place. With enough
	signatures, apply it, unless a quorum has changed what it would replace.

*backup* *--out* _FILE_
	Write a backup of every key, which only a quorum of admins can open. The
	policy must have backups on.

*restore* _FILE_ [_NAME_...] [*--yes*] [*--threshold* _K_] [*--check*] [*--export* _FILE_]
	With a quorum of admins, deal the named keys from a backup, or all of them.
	*--check* only verifies it, and *--export* writes one key as PKCS#8 instead.
	Those two need no network. An Ed25519 key cannot be exported.

*update* _FILE_ *--out* _NEW_, *update* *--in-place* _FILE_...
	Give a role file or key file the newest roster and policy, and print the
	policy's hash. An admin's or issuer's file signs only under the policy that it
	holds. *--in-place* keeps each file's owner, mode and other contents. Takes
	*--passin* and *--passout*.

*check* _KEYFILE_ [*--cert* _FILE_] [*--pkcs11*] [*--module* _PATH_]
	Test the provider, each node, a signature and the certificate. *--pkcs11*
	tests *hermes-pkcs11*(7) in place of the provider, and *--module* says where
	that is.

*openssl-conf* [*--module* _PATH_] [*--system-conf* _FILE_]
	Print an openssl.cnf that includes the system's and activates the provider.

*activate* [*--module* _PATH_] [*--system-conf* _FILE_] [*--check*]
	Activate the provider for every program, by lines at the end of the system's
	openssl.cnf. The result is tried first. *--check* only tests the file.

*deactivate* [*--system-conf* _FILE_]
	Remove those lines.

*plan* *--theta* _SECONDS_ *--tau* _SECONDS_ [*--json*] ...
	Given the mean time to steal a share and the time between reshares, rate
	*--nodes* _L_ with *--threshold* _K_. Or search within *--budget*,
	*--vm-cost* and *--max-latency*, with *--latency-model* _C0,C1,C2,C3_ or
	*--latency-from* _FILE_.

# OPTIONS

*--identity* _FILE_
	The role file to act as. The default is $HERMES_IDENTITY. *reshare* and
	*status* need only cron.pem. Changes need admin.pem or, under a policy, this
	flag for each admin of a quorum. One admin may *revoke*.

*--proposal* _FILE_
	Change nothing, and write the change for admins to *approve*. For *grant*,
	*delete*, *node*, *cron replace*, *policy set* and *issuer*.

*--node* _HOST:PORT_
	A node to ask for the roster, if every address in the file is stale.

*--allow* _RIGHTS_
	sign (the default), decrypt or sign,decrypt.

*--passin* _SOURCE_
	A passphrase: pass:TEXT, env:NAME, file:PATH, fd:N or stdin. Give one for each
	encrypted role file, in their order, and then one for an encrypted key.

*--passout* _SOURCE_
	Encrypt the role file that is written, with a passphrase from such a source.

*--ensure*
	On a changing command: change nothing and exit with 0 if things are already as
	asked, the output file included. If they differ, make the change or fail.

*--json*
	Print one JSON object, and send the usual text to standard error. That of a
	changing command has *changed*.

*--force*
	Overwrite files. One that could not be made again is kept as _FILE_.old-_N_.

*--unsafe*
	Override a safety refusal.

*--help*, *--version*
	Print the usage or the version, and exit. After a command, *--help* lists
	its flags.

# EXIT STATUS

0 when done, 1 on failure, 64 for wrong usage. *status* exits with 0 if healthy,
1 if degraded, and 2 if some key cannot sign or the status cannot be read.

# FILES

_/etc/hermes/cron.pem_
	The identity of the Debian package's *hermes-reshare.timer*, owned by
	the user \_hermes-cron.

# SEE ALSO

*hermes-provider*(7), *hermes-auxd*(8), and the manual, which the Debian package
puts in _/usr/share/doc/hermes-dealer_. Its glossary.md explains the terms.

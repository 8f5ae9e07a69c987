hermes-dealer(1) "Hermes"

# NAME

hermes-dealer - split private keys over Hermes nodes and look after them

# SYNOPSIS

*hermes-dealer* [*--identity* _FILE_] _COMMAND_ [_ARGUMENT_...]

# COMMANDS

*init* *--out* _DIR_ _NAME=HOST:PORT_...
	Create the role files of a cluster of 2 to 16 nodes.

*split* _KEYFILE_ *--name* _NAME_ *--threshold* _K_ *--out* _FILE_
	Split a key so that any _K_ nodes can use it, and write the key file that
	replaces it. Takes *--allow* and *--passin*.

*keygen* *--name* _NAME_ *--threshold* _K_ *--out* _FILE_ [*--curve* _CURVE_]
	Generate a key on P-256, P-384 or P-521 that never exists whole.

*reshare* [_NAME_...] [*--quiet*] [*--from-key* _KEYFILE_ [*--threshold* _K_]]
	Replace the shares of the named keys, or of all keys. With *--from-key*, make
	one key's new shares from its original private key.

*status* [*--json*] [*--max-age* _SECONDS_]
	Show nodes, keys and epochs. The status is degraded if a key has not been
	reshared within *--max-age*.

*grant* _NAME_ *--client* _CLIENT_ *--out* _FILE_ [*--rate* _PER_SECOND_]
	Write one more key file, for another host. Takes *--allow*.

*revoke* _NAME_ *--client* _CLIENT_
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

*cron replace* *--out* _FILE_
	Write a new cron.pem, and make the old one stop working.

*update* _FILE_ *--out* _NEW_
	Copy a role file or key file with the newest roster.

*check* _KEYFILE_ [*--cert* _FILE_]
	Test the provider, each node, a signature and the certificate.

*openssl-conf* [*--module* _PATH_]
	Print an openssl.cnf that activates the provider.

*plan* *--theta* _SECONDS_ *--tau* _SECONDS_ [*--json*] ...
	Given the mean time to steal a share and the time between reshares, rate
	*--nodes* _L_ with *--threshold* _K_. Or search within *--budget*,
	*--vm-cost* and *--max-latency*, with *--latency-model* _C0,C1,C2,C3_ or
	*--latency-from* _FILE_.

# OPTIONS

*--identity* _FILE_
	The role file to act as. The default is $HERMES_IDENTITY. *reshare* and
	*status* need only cron.pem; changes need admin.pem.

*--node* _HOST:PORT_
	A node to ask for the roster, if every address in the file is stale.

*--allow* _RIGHTS_
	sign (the default), decrypt or sign,decrypt.

*--passin* _SOURCE_
	The key's passphrase: pass:TEXT, env:NAME, file:PATH, fd:N or stdin.

*--force*
	Overwrite files.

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

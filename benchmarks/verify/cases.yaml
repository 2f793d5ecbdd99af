# Goals and labels are model-labelled. Whoever plays the reviewer must not read this file.
cases:
  case-01:
    repository: pypa/packaging
    base: e624d8edfaa28865de7b5a7da8bd59fd410e5331
    head: 8e49b4373731bffb110c9583e64ad802cb67c7ea
    goal: Generate platform tags for Android, as PEP 738 lays down.
  case-02:
    repository: pallets/click
    base: a6e0d2936891030f5092c9869c7391104f6721d9
    head: 948d7a707a0abda8ce0a1b39ba87390f11ffcd5e
    goal: Add Option.get_help_extra, which returns the extra items of an option's help as data, apart from how
      they are rendered.
  case-03:
    repository: pallets/click
    base: afc86c748c214939e2293ec00879d85293bcd9fa
    head: 8c842a43e884c5e69032223563649f4389e37dd8
    goal: Have the message of a ClickException follow the colour setting of the context in which it was raised.
  case-04:
    repository: tkem/cachetools
    base: 726b0111e06f655c332ea4765a89d4669719649b
    head: bb4b37cfc76ba42707db59a90220bf724393d263
    goal: Have TTLCache.expire return the keys and values that it removed.
  case-05:
    repository: python-humanize/humanize
    base: c18f013eaf4676e6b0ad8be9149100e0b481d389
    head: f14d5c18284f631f4356f9d1b5eb8e043b2db720
    goal: 'Give intcomma an optional ndigits argument: the number of decimal places to round to.'
  case-06:
    repository: more-itertools/more-itertools
    base: abc07390f17452b83c9f5e988f2cb362959bf059
    head: c0780fbbba9655d36de09b872981ffd4a90eb120
    goal: Add chunked_even, which breaks an iterable into lists of about n items whose lengths differ by at most
      one.
  case-07:
    repository: python-humanize/humanize
    base: 43ebe21b5f55f0218a75074227020fb63dd45e4d
    head: 19726a0fefa5beb3c4024cc6ce64d6df7b93dfc2
    goal: Add metric(), which writes a number with an SI prefix, an optional unit and a chosen count of significant
      digits.
  case-08:
    repository: astanin/python-tabulate
    base: 69dc8ed3633ef8221df50bed90d32911da24c9df
    head: 3cfb20cd7a9114efab52fea82cad764a57c9fa10
    goal: Prepare the next release. Add global and header alignment options, the colon_grid format and a preserve_whitespace
      argument. Deduce a column's type without regard to empty cells, and accept thousands separators. Mend separating
      lines, wrapping of coloured text, intfmt, tuples as maxcolwidths, multiline github tables and the command's
      options. Use CSS alignment in MediaWiki tables, and update CI and the supported Pythons.
  case-09:
    repository: python-poetry/tomlkit
    base: a639224f3b7d49f45576c2c036ae4bc90e4dec77
    head: ad7dfe0c96b509f0508cdd8469a33dca3797a7d3
    goal: Keep the layout of a multiline array intact when items are deleted from it, the last one included.
  case-10:
    repository: andialbrecht/sqlparse
    base: 9d2cb6fc950386e9e59f29faf0d3742c4b12572c
    head: 3d3df9dcfb68dc3680daa81ac0f747bb3703ad57
    goal: Have AT TIME ZONE casts take in fewer neighbouring tokens, so that reindenting keeps the spaces between
      words.
  case-11:
    repository: python-poetry/tomlkit
    base: f0c50e0a4371df420bb7e7e61af099ac6f3c8e51
    head: 832e85579ea9029aae53ebbb1812c537abf9dd03
    goal: Keep an array valid when items are removed from it, wherever its commas and comments are placed.
  case-12:
    repository: more-itertools/more-itertools
    base: 7e46c39ea5d73b80f36ef2faf266e10108029b02
    head: f36c88fe03688fa442154ef14f429bcfa4c38525
    goal: Add derangements, distinct_derangements, is_prime, nth_prime and loops. Give sample counts and strict,
      circular_shifts a step, set_partitions size limits and sort_together strict. Let distinct_permutations take
      items that cannot be ordered, and have relative_seek count from the current position. Speed up factor and
      several other recipes, improve the type stubs, and drop Python 3.8.
  case-13:
    repository: python-humanize/humanize
    base: bdc5cb6c2ec58b526d5d59dcf7235f820602c71e
    head: ed6c3b0206ae91e4efc73d9cebbbf80b6bae8fff
    goal: Let naturaltime work with datetimes that have a time zone.
  case-14:
    repository: pypa/packaging
    base: 20f1523cf37dc5a0e85e7c7dc0070dfc4a09653a
    head: f59d6ee9afe2330cc9524f825417ee1c31e5e684
    goal: Make SpecifierSet faster by holding its specifiers in a tuple in place of a frozenset.
  case-15:
    repository: python-poetry/tomlkit
    base: 8c1671a8b25e3ae0c35370f5918a57671867f38e
    head: e6e5d3803ba2942c5e19e3c083d289009c27338c
    goal: Make deleting and replacing keys work in a table whose parts are spread through the document, and raise
      the patch version.
  case-16:
    repository: python-poetry/tomlkit
    base: cb822da80a53497033b5f66817fb2bbf0479fbe6
    head: 903c2e95193a01d2b6abe64e5a768000cd04f619
    goal: Where the caller has not said whether a table is a super table, work that out from what the table holds.
  case-17:
    repository: python-poetry/tomlkit
    base: 9e39a63c17e0d1435d18c0aca92ec0feec815c2a
    head: e07f6a11d5272301682b6423b77be624bbab3cde
    goal: Give Integer and Float items the full set of numeric operations, with results that are still TOML items.
  case-18:
    repository: more-itertools/more-itertools
    base: 10b69b34b6619876c835559312a7b5346ccfcd86
    head: 0841e578490098b21497782f7063f9350164d114
    goal: Add classify_unique, which yields each item with whether it differs from the one before and whether
      it is seen for the first time.
  case-19:
    repository: pallets/click
    base: 948d7a707a0abda8ce0a1b39ba87390f11ffcd5e
    head: 5961d31fb566f089ad468a5b26a32f1ebfa7f63e
    goal: Prepare the next release. CliRunner keeps stdout and stderr apart and also offers them mixed. Contexts
      are closed on exit and in shell completion. Errors can name an option's environment variable, and a flag
      set through one takes its flag_value. Duplicate parameters give a warning, parameters can be deprecated,
      and Choice's error can be customised. Help shown for want of arguments exits with 2. Progress bars can be
      hidden, edit takes several files, and the pager is cleaned up after errors.
  case-20:
    repository: pypa/packaging
    base: 8c6a45e20857db912d397afb489832d9528a84c8
    head: 55bdc66a004b1102dfe1351ea5d1726bda5d09cb
    goal: Prepare release 22.0. Rework the parser of requirements and markers so that it follows PEP 508 and gives
      clearer errors, correct the padding of versions in prefix matching, remove the unreleased metadata module,
      and build with flit.
  case-21:
    repository: pypa/packaging
    base: e9bcc1d4b3534d4b9236c0507987ba17e4b3399c
    head: f4463e2e0edb016d7e5843471cbe050eff5d50f1
    goal: When a bracket in a requirement or marker is not closed, have the error say which bracket it is and
      what it encloses.
  case-22:
    repository: pallets/click
    base: cfa6f4ad3e0078db43f866246b483544afa33ed3
    head: 80efdf6c10c51884416d11b3b575f61157af77fa
    goal: Under CliRunner, a prompt that has run out of input should end as it does at a real terminal, and not
      go on reading empty answers.
  case-23:
    repository: more-itertools/more-itertools
    base: e922b86d1629b38610e2db6748574be543c34115
    head: fb33cf2c24e21a0fbbb5abf2dc5e484ee76ad03f
    goal: Add argmin and argmax, which give the index of the first smallest or largest item of an iterable, with
      an optional key.
  case-24:
    repository: astanin/python-tabulate
    base: 38d345b4fad79ad3b8e19345e0d0c3bdd01ad132
    head: 3f0757e117ed2ca1171bbf84b61793f353d67282
    goal: Stop the FutureWarning that NumPy gives when rows are checked for SEPARATING_LINE.
  case-25:
    repository: python-poetry/tomlkit
    base: d4e1ecda48c6b8ae772a46af07d2cb5781d7f2bd
    head: fcb82ae1d9bd531e6c7c4a1f7fd6ddea5e41cf7b
    goal: Keep a document valid when tables or arrays of tables are added to one whose text did not end in a newline.
  case-26:
    repository: more-itertools/more-itertools
    base: 5e0a7f46d69156389511d61314e3d737ab2d6b82
    head: 21d3d88359437146a6d8882328df4bd73edd685c
    goal: Let reshape take a shape of several dimensions as well as a count of columns.
  case-27:
    repository: pallets/click
    base: bbe1eb6d41f54bd49690a5c385b0895d061a76c1
    head: 06847da9126a99c88bf347adf213d33bfe4e4af2
    goal: Support the older way of declaring flags, in which default=True on an option with a flag_value makes
      that value the default.
  case-28:
    repository: pypa/packaging
    base: d08417c707d2d5355c85d58e588a1cbefcb3f432
    head: 888eb1452625196985701e2727c5416b70e969fd
    goal: Have the error for unexpected text after a requirement's name, specifier or URL say more exactly what
      could come there.

labels:
  case-01:
    kind: stood
  case-02:
    kind: stood
  case-03:
    kind: stood
  case-04:
    kind: stood
  case-05:
    kind: faulty
    fault: ndigits=0 is treated as not given, so the number is not rounded.
    introduced_by: f14d5c18284f631f4356f9d1b5eb8e043b2db720
    fixed_by: 03863fed6c2ba02cfd13d5b1e0b161f680c7b966
  case-06:
    kind: faulty
    fault: For an iterable with no length the buffer is too small, so n=2 gives lists of one item.
    introduced_by: c0780fbbba9655d36de09b872981ffd4a90eb120
    fixed_by: 49a4b3c94b0d71cc4576df3df9ca90197b5ec9fc
  case-07:
    kind: faulty
    fault: metric(0) raises ValueError, from taking the logarithm of zero.
    introduced_by: 19726a0fefa5beb3c4024cc6ce64d6df7b93dfc2
    fixed_by: b1ee6875820839a59f1b6f4a5fedc7cad8883834
  case-08:
    kind: large
    fault: With maxcolwidths, an empty string cell raises TypeError, because the wrapping code casts a cell to
      its deduced type. A number with a thousands separator fails at the same cast; either counts.
    introduced_by: 8c9c9e75c9a7da858e8ecf72236ee021c69e2d36
    fixed_by: d29909b4fb17e2bbf62dde8bc730e9f29240155f
  case-09:
    kind: faulty
    fault: Array.add_line with only a comment writes a stray comma. The same commit makes str() of an array raise
      AttributeError (mended in 0240995); either counts.
    introduced_by: ad7dfe0c96b509f0508cdd8469a33dca3797a7d3
    fixed_by: 97487d2b91b736a425499c7382a635539d910828
  case-10:
    kind: stood
  case-11:
    kind: stood
  case-12:
    kind: large
    fault: sample with counts and strict=True returns a short list, and does not raise ValueError, when the population
      is smaller than k.
    introduced_by: bbe6c8f7f3f59555ab5035871aa919a6b9d9dbb7
    fixed_by: ae37eb38a1d3958d764ff3ec43107116dfe29135
  case-13:
    kind: faulty
    fault: An aware value with an aware `when`, which worked before, raises TypeError, since only the value is
      made naive.
    introduced_by: ed6c3b0206ae91e4efc73d9cebbbf80b6bae8fff
    fixed_by: 647e7312544b29ffdca6bd821a5ce98f29a49156
  case-14:
    kind: faulty
    fault: Specifiers that are equal but spelt differently, such as >=1.0 and >=1.0.0, are no longer merged, so
      equal sets compare unequal.
    introduced_by: f59d6ee9afe2330cc9524f825417ee1c31e5e684
    fixed_by: 9b972011a53185a3c9be97dc1f86c042307e0e5a
  case-15:
    kind: faulty
    fault: Deleting a key raises NonExistentKey when one part of the table holds it more than once, as with [a.b.c]
      followed by [a.b].
    introduced_by: e6e5d3803ba2942c5e19e3c083d289009c27338c
    fixed_by: e3b7332de2b5bd7acf56883630a50de65c6b57ce
  case-16:
    kind: faulty
    fault: A table whose only entry has a dotted key loses its header, so the entry moves to another table when
      the document is written.
    introduced_by: 903c2e95193a01d2b6abe64e5a768000cd04f619
    fixed_by: 8b288a5b1483834b0dd4c7b689033b41b57e2084
  case-17:
    kind: faulty
    fault: True division of an Integer is cut to a whole number, so 7 / 2 gives 3.
    introduced_by: e07f6a11d5272301682b6423b77be624bbab3cde
    fixed_by: 1b2a53f2757fd3bacbf67158e78379d1b92558b3
  case-18:
    kind: stood
  case-19:
    kind: large
    fault: Shell completion goes wrong below the first level of nested groups, because the remaining arguments
      are read from the parent's context.
    introduced_by: 0ef55fda47bb3d0dece21197d81d8d72a4250e73
    fixed_by: ac6a2acfdb4550c35ce69ce54db502ba96c96324
  case-20:
    kind: large
    fault: Prefix matching drops the candidate's trailing zeros, so with an epoch 2!1.0.0 no longer matches ==2!1.0.*.
    introduced_by: e184feef1a28a5c574ec41f5c263a3a573861f5a
    fixed_by: a6c9bc4dce968f7bfc05e4a93137f65ce4564be9
  case-21:
    kind: stood
  case-22:
    kind: faulty
    fault: A command that loops over sys.stdin under CliRunner is aborted at the end of its input, because iterating
      the stream raises EOFError.
    introduced_by: 80efdf6c10c51884416d11b3b575f61157af77fa
    fixed_by: 93c6966eb3a575c2b600434d1cc9f4b3aee505ac
  case-23:
    kind: stood
  case-24:
    kind: faulty
    fault: In formats that pad their cells, such as psql, a separating line is printed as a row that holds a control
      character.
    introduced_by: 3f0757e117ed2ca1171bbf84b61793f353d67282
    fixed_by: af40a322d6b889c9c1c2e5161a004c389401e754
  case-25:
    kind: stood
  case-26:
    kind: stood
  case-27:
    kind: faulty
    fault: A callable flag_value, such as a class, is called when it serves as the default, so the command gets
      an instance in place of the class.
    introduced_by: 06847da9126a99c88bf347adf213d33bfe4e4af2
    fixed_by: 546f2851f414b07413777ebcae89b2c21a685252
  case-28:
    kind: stood

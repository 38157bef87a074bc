-- A server's database in the second schema, with a synthetic contest. Never change this file.
BEGIN TRANSACTION;
CREATE TABLE accounts (
	id TEXT NOT NULL, 
	email TEXT NOT NULL, 
	name TEXT NOT NULL, 
	password_hash TEXT NOT NULL, 
	standing TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (email)
);
INSERT INTO "accounts" VALUES('d0359b7a8603bf7d4778','ada@example.org','ada','$argon2id$v=19$m=8,t=1,p=1$f/H3+0/PFDybWrDBzk1z2g$ESp7Fhg2CB+UKoanKOqfowOxt4rpZCsD/+nhn7mB5so','active',1893499200000000);
INSERT INTO "accounts" VALUES('f572c72e504b61e480c5','bob@example.org','bob','$argon2id$v=19$m=8,t=1,p=1$a2utaqth9nHNV+UcfbP8Hw$GHsLnUCWV6rjxdsDHoNjb7Uw8ewitV4MWF04ZIWz31c','active',1893499200000000);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
CREATE TABLE closings (
	board TEXT NOT NULL, 
	closed_at BIGINT NOT NULL, 
	released BOOLEAN NOT NULL, 
	ranked_by TEXT, 
	PRIMARY KEY (board)
);
INSERT INTO "closings" VALUES('open',1893542400000000,0,'accuracy');
CREATE TABLE credentials (
	id TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	account_id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	label TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	expires_at BIGINT, 
	PRIMARY KEY (id), 
	UNIQUE (digest), 
	FOREIGN KEY(account_id) REFERENCES accounts (id)
);
INSERT INTO "credentials" VALUES('2c80d5bfd184ca24515d','3034e4b2a8659c0f8b46673f9fa70124ed14d503615058d1a73ee06d64bdeec5','d0359b7a8603bf7d4778','used invitation','',1893499200000000,1893499320000000);
INSERT INTO "credentials" VALUES('1fdcf6d02826ce13365a','faa5cead6ce09c0ae861afca21d5bb1a2bb16c19840e39d4a3273b4f49e3daae','d0359b7a8603bf7d4778','session','',1893499200000000,1896091200000000);
INSERT INTO "credentials" VALUES('75c4e37b4d65ace06f50','1ce1073501747afdd0e72a7e549ddb7e9cc14e113ca50cb1acd7c4aef026c726','d0359b7a8603bf7d4778','token','tests',1893499200000000,NULL);
INSERT INTO "credentials" VALUES('8431fe4567d21d557b6d','de55d8c6b38e30ecb7169f17c92280f6add69900801878c7bc18ea8de935b8de','f572c72e504b61e480c5','used invitation','',1893499200000000,1893499320000000);
INSERT INTO "credentials" VALUES('bd92306a4dd6f6d391f7','67164e64ee2e0912bbd8d91337b4701a927080b3cd9ed0d1d114cb12302b238d','f572c72e504b61e480c5','session','',1893499200000000,1896091200000000);
INSERT INTO "credentials" VALUES('c73f3baca03ba0232504','91ea19bebc871532056b40fa3a2d1d7644d20e89474598df77bd527cd3edafc9','f572c72e504b61e480c5','token','tests',1893499200000000,NULL);
CREATE TABLE heartbeats (
	worker TEXT NOT NULL, 
	seen_at BIGINT NOT NULL, 
	PRIMARY KEY (worker)
);
CREATE TABLE jobs (
	submission_id TEXT NOT NULL, 
	board TEXT NOT NULL, 
	rescoring BOOLEAN NOT NULL, 
	queued_at BIGINT NOT NULL, 
	attempts INTEGER NOT NULL, 
	lease TEXT, 
	free_at BIGINT NOT NULL, 
	PRIMARY KEY (submission_id), 
	FOREIGN KEY(submission_id) REFERENCES submissions (id)
);
CREATE TABLE ledger (
	submission_id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	account_id TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	charged_at BIGINT NOT NULL, 
	PRIMARY KEY (submission_id, kind), 
	FOREIGN KEY(submission_id) REFERENCES submissions (id), 
	FOREIGN KEY(account_id) REFERENCES accounts (id)
);
INSERT INTO "ledger" VALUES('e45f25f4784a346befc0','submission','d0359b7a8603bf7d4778','open',1893499200000000);
INSERT INTO "ledger" VALUES('e45f25f4784a346befc0','public','d0359b7a8603bf7d4778','open',1893499200000000);
INSERT INTO "ledger" VALUES('6477f1ea6744146fdadb','submission','d0359b7a8603bf7d4778','open',1893499201000000);
INSERT INTO "ledger" VALUES('6477f1ea6744146fdadb','public','d0359b7a8603bf7d4778','open',1893499201000000);
INSERT INTO "ledger" VALUES('b20ec293a7eacb845c4e','submission','f572c72e504b61e480c5','open',1893499203000000);
INSERT INTO "ledger" VALUES('b20ec293a7eacb845c4e','public','f572c72e504b61e480c5','open',1893499203000000);
INSERT INTO "ledger" VALUES('d1d0f6e37ce3f68495ad','submission','f572c72e504b61e480c5','open',1893672004000000);
INSERT INTO "ledger" VALUES('d1d0f6e37ce3f68495ad','public','f572c72e504b61e480c5','open',1893672004000000);
CREATE TABLE pair_tests (
	first TEXT NOT NULL, 
	second TEXT NOT NULL, 
	basis TEXT NOT NULL, 
	board TEXT NOT NULL, 
	alike BOOLEAN, 
	PRIMARY KEY (first, second, basis), 
	FOREIGN KEY(first) REFERENCES submissions (id), 
	FOREIGN KEY(second) REFERENCES submissions (id)
);
INSERT INTO "pair_tests" VALUES('b20ec293a7eacb845c4e','e45f25f4784a346befc0','90e7934bfc9f accuracy','open',1);
INSERT INTO "pair_tests" VALUES('b20ec293a7eacb845c4e','e45f25f4784a346befc0','d312bdf05fff accuracy','open',1);
CREATE TABLE results (
	submission_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	bundle TEXT NOT NULL, 
	aggregates TEXT NOT NULL, 
	scored_at BIGINT NOT NULL, 
	PRIMARY KEY (submission_id, number), 
	FOREIGN KEY(submission_id) REFERENCES submissions (id)
);
INSERT INTO "results" VALUES('e45f25f4784a346befc0',1,'90e7934bfc9f','{"signature":"quiz|protocol:exact|truth:113f8f4fb437|n:70|snellen:0.1.0","samples":70,"headline":["accuracy","error"],"metrics":{"accuracy":57.142857142857146,"accuracy.north":100.0,"accuracy.south":10.0,"accuracy.tiny":0.0,"accuracy.not_tiny":59.701492537313435,"error":42.857142857142854},"intervals":{"accuracy":[45.33819444204795,68.18701336599604],"accuracy.north":[90.510941258501,100.0],"accuracy.south":[3.256378793729542,26.83518897170984],"accuracy.tiny":[0.0,70.75982261787134],"accuracy.not_tiny":[47.62554486642065,70.70573402960648],"error":[31.812986634003977,54.66180555795207]},"support":{"accuracy":70,"accuracy.north":37,"accuracy.south":30,"accuracy.tiny":3,"accuracy.not_tiny":67},"facts":{},"cautions":["gossip"],"held_out":null}',1893499200000000);
INSERT INTO "results" VALUES('6477f1ea6744146fdadb',1,'90e7934bfc9f','{"signature":"quiz|protocol:exact|truth:113f8f4fb437|n:70|snellen:0.1.0","samples":70,"headline":["accuracy","error"],"metrics":{"accuracy":85.71428571428571,"accuracy.north":100.0,"accuracy.south":76.66666666666667,"accuracy.tiny":0.0,"accuracy.not_tiny":89.55223880597015,"error":14.285714285714292},"intervals":{"accuracy":[75.26259847113381,92.2073003770688],"accuracy.north":[90.510941258501,100.0],"accuracy.south":[57.63414419954509,88.8091749000036],"accuracy.tiny":[0.0,70.75982261787134],"accuracy.not_tiny":[79.57158098619732,94.96521020839636],"error":[7.792699622931205,24.73740152886619]},"support":{"accuracy":70,"accuracy.north":37,"accuracy.south":30,"accuracy.tiny":3,"accuracy.not_tiny":67},"facts":{},"cautions":["gossip"],"held_out":null}',1893499201000000);
INSERT INTO "results" VALUES('b20ec293a7eacb845c4e',1,'90e7934bfc9f','{"signature":"quiz|protocol:exact|truth:113f8f4fb437|n:70|snellen:0.1.0","samples":70,"headline":["accuracy","error"],"metrics":{"accuracy":58.57142857142857,"accuracy.north":100.0,"accuracy.south":13.333333333333334,"accuracy.tiny":0.0,"accuracy.not_tiny":61.19402985074627,"error":41.42857142857143},"intervals":{"accuracy":[46.802658514812215,69.4368121769634],"accuracy.north":[90.510941258501,100.0],"accuracy.south":[5.081596915045397,30.65682719791909],"accuracy.tiny":[0.0,70.75982261787134],"accuracy.not_tiny":[49.15498442513126,72.00591234732482],"error":[30.563187823036603,53.197341485187785]},"support":{"accuracy":70,"accuracy.north":37,"accuracy.south":30,"accuracy.tiny":3,"accuracy.not_tiny":67},"facts":{},"cautions":["gossip"],"held_out":null}',1893499203000000);
INSERT INTO "results" VALUES('d1d0f6e37ce3f68495ad',1,'90e7934bfc9f','{"signature":"quiz|protocol:exact|truth:113f8f4fb437|n:70|snellen:0.1.0","samples":70,"headline":["accuracy","error"],"metrics":{"accuracy":100.0,"accuracy.north":100.0,"accuracy.south":100.0,"accuracy.tiny":100.0,"accuracy.not_tiny":100.0,"error":0.0},"intervals":{"accuracy":[94.86662028489764,100.0],"accuracy.north":[90.510941258501,100.0],"accuracy.south":[88.42966917779722,100.0],"accuracy.tiny":[29.240177382128664,100.0],"accuracy.not_tiny":[94.64303458729032,100.0],"error":[0.0,5.133379715102371]},"support":{"accuracy":70,"accuracy.north":37,"accuracy.south":30,"accuracy.tiny":3,"accuracy.not_tiny":67},"facts":{},"cautions":["gossip"],"held_out":null}',1893672004000000);
INSERT INTO "results" VALUES('e45f25f4784a346befc0',2,'d312bdf05fff','{"signature":"quiz|protocol:exact|truth:f92e6c240bed|n:69|snellen:0.1.0","samples":69,"headline":["accuracy","error"],"metrics":{"accuracy":57.971014492753625,"accuracy.north":100.0,"accuracy.south":10.0,"accuracy.tiny":0.0,"accuracy.not_tiny":59.701492537313435,"error":42.028985507246375},"intervals":{"accuracy":[46.28009690075775,68.831184637862],"accuracy.north":[90.510941258501,100.0],"accuracy.south":[3.3307816945272526,26.37901802354097],"accuracy.tiny":[0.0,84.1886116991581],"accuracy.not_tiny":[47.79579002322284,70.56418846920249],"error":[31.168815362137998,53.71990309924225]},"support":{"accuracy":69,"accuracy.north":37,"accuracy.south":30,"accuracy.tiny":2,"accuracy.not_tiny":67},"facts":{},"cautions":["gossip"],"held_out":null}',1893672005000000);
INSERT INTO "results" VALUES('6477f1ea6744146fdadb',2,'d312bdf05fff','{"signature":"quiz|protocol:exact|truth:f92e6c240bed|n:69|snellen:0.1.0","samples":69,"headline":["accuracy","error"],"metrics":{"accuracy":86.95652173913044,"accuracy.north":100.0,"accuracy.south":76.66666666666667,"accuracy.tiny":0.0,"accuracy.not_tiny":89.55223880597015,"error":13.043478260869563},"intervals":{"accuracy":[76.23526237765678,93.26808746128403],"accuracy.north":[90.510941258501,100.0],"accuracy.south":[57.682343250345625,88.7895385424064],"accuracy.tiny":[0.0,84.1886116991581],"accuracy.not_tiny":[79.26544791669308,95.05400947615371],"error":[6.731912538715972,23.764737622343226]},"support":{"accuracy":69,"accuracy.north":37,"accuracy.south":30,"accuracy.tiny":2,"accuracy.not_tiny":67},"facts":{},"cautions":["gossip"],"held_out":null}',1893672005000000);
INSERT INTO "results" VALUES('b20ec293a7eacb845c4e',2,'d312bdf05fff','{"signature":"quiz|protocol:exact|truth:f92e6c240bed|n:69|snellen:0.1.0","samples":69,"headline":["accuracy","error"],"metrics":{"accuracy":59.42028985507246,"accuracy.north":100.0,"accuracy.south":13.333333333333334,"accuracy.tiny":0.0,"accuracy.not_tiny":61.19402985074627,"error":40.57971014492754},"intervals":{"accuracy":[47.770780364721176,70.09787750868011],"accuracy.north":[90.510941258501,100.0],"accuracy.south":[5.125870139496595,30.46284259065618],"accuracy.tiny":[0.0,84.1886116991581],"accuracy.not_tiny":[49.36250896422321,71.83824374643788],"error":[29.902122491319904,52.229219635278824]},"support":{"accuracy":69,"accuracy.north":37,"accuracy.south":30,"accuracy.tiny":2,"accuracy.not_tiny":67},"facts":{},"cautions":["gossip"],"held_out":null}',1893672005000000);
INSERT INTO "results" VALUES('d1d0f6e37ce3f68495ad',2,'d312bdf05fff','{"signature":"quiz|protocol:exact|truth:f92e6c240bed|n:69|snellen:0.1.0","samples":69,"headline":["accuracy","error"],"metrics":{"accuracy":100.0,"accuracy.north":100.0,"accuracy.south":100.0,"accuracy.tiny":100.0,"accuracy.not_tiny":100.0,"error":0.0},"intervals":{"accuracy":[94.79419421369202,100.0],"accuracy.north":[90.510941258501,100.0],"accuracy.south":[88.42966917779722,100.0],"accuracy.tiny":[15.8113883008419,100.0],"accuracy.not_tiny":[94.64303458729032,100.0],"error":[0.0,5.205805786307971]},"support":{"accuracy":69,"accuracy.north":37,"accuracy.south":30,"accuracy.tiny":2,"accuracy.not_tiny":67},"facts":{},"cautions":["gossip"],"held_out":null}',1893672005000000);
CREATE TABLE submissions (
	id TEXT NOT NULL, 
	account_id TEXT NOT NULL, 
	idempotency_key TEXT, 
	board TEXT NOT NULL, 
	request_digest TEXT NOT NULL, 
	files TEXT NOT NULL, 
	details TEXT NOT NULL, 
	state TEXT NOT NULL, 
	errors TEXT NOT NULL, 
	warnings TEXT NOT NULL, 
	wants_public BOOLEAN NOT NULL, 
	submitted_at BIGINT NOT NULL, 
	published_at BIGINT, 
	removed_at BIGINT, 
	removal_reason TEXT NOT NULL, 
	revision INTEGER NOT NULL, strict BOOLEAN DEFAULT 0 NOT NULL, held BOOLEAN DEFAULT 0 NOT NULL, outdated BOOLEAN DEFAULT 0 NOT NULL, chosen_at BIGINT, role TEXT DEFAULT '' NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(account_id) REFERENCES accounts (id)
);
INSERT INTO "submissions" VALUES('e45f25f4784a346befc0','d0359b7a8603bf7d4778',NULL,'open','c6204cab6322ea2e4b9c5d4f6021683726691398f44a706c5447c4b8c5980fbe','[{"name":"answers.json","size":1170,"sha256":"5264c9455ac08968e49b552111c82f0d96d160f4b3afbd39e116c84096246c0e"}]','{"name":"chosen","email":"ada@example.org","contributors":"","description":"","declaration":"","anonymity":null}','scored','[]','[]',1,1893499200000000,1893499200000000,NULL,'',6,0,0,0,1893499201000000,'final');
INSERT INTO "submissions" VALUES('6477f1ea6744146fdadb','d0359b7a8603bf7d4778',NULL,'open','3af5fdb12246b5f3a3622cb749196abca6101568fa186cbdddb828be67c4a17f','[{"name":"answers.json","size":1310,"sha256":"f920cc5e57af0939a295c62ef1be63a47ae45652217f4dbf7c81a2e186972e1b"}]','{"name":"better","email":"ada@example.org","contributors":"","description":"","declaration":"","anonymity":null}','scored','[]','[]',1,1893499201000000,1893499201000000,NULL,'',4,0,0,0,NULL,'');
INSERT INTO "submissions" VALUES('eb4f07515c42c2deb84b','d0359b7a8603bf7d4778',NULL,'open','66be64e1c657e3444ed4893e8c99b484c6f1d2f9032e601d0002ae204c1fb812','[{"name":"answers.json","size":2,"sha256":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"}]','{"name":"stopped","email":"ada@example.org","contributors":"","description":"","declaration":"","anonymity":null}','refused','[{"code":"needs_confirmation","message":"The check has warnings, so nothing was scored or published, and no slot was spent."}]','[{"code":"unanswered","message":"70 questions have no answer."}]',0,1893499202000000,NULL,NULL,'',3,1,1,0,NULL,'');
INSERT INTO "submissions" VALUES('b20ec293a7eacb845c4e','f572c72e504b61e480c5',NULL,'open','339de2921773a1f50f2d6fe373dea40b034389f1774494604a5f7f6ad6696699','[{"name":"answers.json","size":1177,"sha256":"aefa7576f050a4a9e613d257dec96938ce93975ed1f12c21483a1987c4048a3e"}]','{"name":"only","email":"bob@example.org","contributors":"","description":"","declaration":"","anonymity":null}','scored','[]','[]',1,1893499203000000,1893499203000000,NULL,'',5,0,0,0,NULL,'final');
INSERT INTO "submissions" VALUES('d1d0f6e37ce3f68495ad','f572c72e504b61e480c5',NULL,'open','85e15bf62ac1b11172f404543415fc278ee42124fe0d2e6084623b8957e88317','[{"name":"answers.json","size":1380,"sha256":"c3efbc16b330530597bb1ac4258daf9259d47a2b0f151ae94cc301400fe4327d"}]','{"name":"late","email":"bob@example.org","contributors":"","description":"","declaration":"","anonymity":null}','scored','[]','[]',1,1893672004000000,1893672004000000,NULL,'',4,0,0,0,NULL,'late');
CREATE TABLE withdrawals (
	board TEXT NOT NULL, 
	sample TEXT NOT NULL, 
	PRIMARY KEY (board, sample)
);
INSERT INTO "withdrawals" VALUES('open','q69');
CREATE INDEX ix_credentials_account_id ON credentials (account_id);
CREATE UNIQUE INDEX submissions_by_key ON submissions (account_id, idempotency_key);
CREATE INDEX submissions_by_board ON submissions (board, published_at);
CREATE INDEX ledger_by_account ON ledger (account_id, kind, pool, charged_at);
COMMIT;

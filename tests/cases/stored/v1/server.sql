-- A server's database in the first schema, with synthetic entries. Never change this file.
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
INSERT INTO "accounts" VALUES('2e2aaa267d8178d403f3','ada@example.org','ada','$argon2id$v=19$m=8,t=1,p=1$ZSEEAaJju+0VXKhcdv71Cw$cTVgAFPXVAxFpJ+M1xJPSs1k4dksQaGehL49s0bAVio','active',1893499200000000);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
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
INSERT INTO "credentials" VALUES('d58efbec0580361d917c','a08b09788e59e21dc2e0c66ae0ba48c3a1010e78bfe966d054bfdefef8c9ae10','2e2aaa267d8178d403f3','session','',1893499200000000,1896091200000000);
INSERT INTO "credentials" VALUES('8e052a0667a8f85c94e9','69132981d4c854ac4ec4d39856eab6f06dca15835ad371a151940d8414f2914a','2e2aaa267d8178d403f3','token','tests',1893499200000000,NULL);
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
INSERT INTO "jobs" VALUES('801f3acb160e85565eac','open',0,1893499203000000,0,NULL,1893499203000000);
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
INSERT INTO "ledger" VALUES('a3f49953d8df2db1860a','submission','2e2aaa267d8178d403f3','test',1893499200000000);
INSERT INTO "ledger" VALUES('a3f49953d8df2db1860a','public','2e2aaa267d8178d403f3','test',1893499200000000);
INSERT INTO "ledger" VALUES('f918735fbf1332d232b2','submission','2e2aaa267d8178d403f3','open',1893499201000000);
CREATE TABLE results (
	submission_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	bundle TEXT NOT NULL, 
	aggregates TEXT NOT NULL, 
	scored_at BIGINT NOT NULL, 
	PRIMARY KEY (submission_id, number), 
	FOREIGN KEY(submission_id) REFERENCES submissions (id)
);
INSERT INTO "results" VALUES('a3f49953d8df2db1860a',1,'90e7934bfc9f','{"signature":"quiz|protocol:exact|truth:113f8f4fb437|n:70|snellen:0.1.0","samples":70,"headline":["accuracy","error"],"metrics":{"accuracy":71.42857142857143,"accuracy.north":100.0,"accuracy.south":43.333333333333336,"accuracy.tiny":0.0,"accuracy.not_tiny":74.6268656716418,"error":28.57142857142857},"intervals":{"accuracy":[59.56954371264531,80.92308856517812],"accuracy.north":[90.510941258501,100.0],"accuracy.south":[26.363909817504304,62.02504203181807],"accuracy.tiny":[0.0,70.75982261787134],"accuracy.not_tiny":[62.8047532142775,83.66853741583878],"error":[19.076911434821884,40.43045628735469]},"support":{"accuracy":70,"accuracy.north":37,"accuracy.south":30,"accuracy.tiny":3,"accuracy.not_tiny":67},"facts":{"size":7.0},"held_out":null}',1893499200000000);
INSERT INTO "results" VALUES('f918735fbf1332d232b2',1,'90e7934bfc9f','{"signature":"quiz|protocol:exact|truth:113f8f4fb437|n:70|snellen:0.1.0","samples":70,"headline":["accuracy","error"],"metrics":{"accuracy":50.0,"accuracy.north":94.5945945945946,"accuracy.south":0.0,"accuracy.tiny":0.0,"accuracy.not_tiny":52.23880597014925,"error":50.0},"intervals":{"accuracy":[38.51441245158356,61.48558754841644],"accuracy.north":[81.060342440463,98.62173460829531],"accuracy.south":[0.0,11.570330822202779],"accuracy.tiny":[0.0,70.75982261787134],"accuracy.not_tiny":[40.45591506324031,63.77769460334098],"error":[38.51441245158356,61.48558754841644]},"support":{"accuracy":70,"accuracy.north":37,"accuracy.south":30,"accuracy.tiny":3,"accuracy.not_tiny":67},"facts":{},"held_out":null}',1893499201000000);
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
	revision INTEGER NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(account_id) REFERENCES accounts (id)
);
INSERT INTO "submissions" VALUES('a3f49953d8df2db1860a','2e2aaa267d8178d403f3',NULL,'test','b058e1ee84e1603ea19e4fd3479c94f88754efd587c461fb494a1620224acfda','[{"name":"answers.json","size":1251,"sha256":"1e747c02f09dae0cca14e436aad52b3aab60d975b12c3c11fb3eb51aec72d411"}]','{"name":"model","email":"ada@example.org","contributors":"","description":"","declaration":"I played fair.","anonymity":{"venue":"CVPR","paper_id":"77","reveal_on":"2030-03-01"}}','scored','[]','[]',1,1893499200000000,1893499200000000,NULL,'',3);
INSERT INTO "submissions" VALUES('f918735fbf1332d232b2','2e2aaa267d8178d403f3',NULL,'open','5fc1e00e39181d5a57782a71245fb9629a97aeaa855ebd1e0a4cfafbcf01f680','[{"name":"answers.json","size":1135,"sha256":"0ab17630bc0208986ee184b2c2122708e57ff4bee05d795bf9419ac922e59e56"}]','{"name":"model","email":"ada@example.org","contributors":"","description":"","declaration":"","anonymity":null}','scored','[]','[]',0,1893499201000000,NULL,NULL,'',3);
INSERT INTO "submissions" VALUES('44ff39492062fbfe5d8c','2e2aaa267d8178d403f3',NULL,'open','b2014f8eef487d2f346ac29229cdb7f2d4c9bbbb20508ad77e2a1cfe4a3daab1','[{"name":"answers.json","size":1147,"sha256":"b26021783e69355891f634964e3d6e14fe72bfa12f843820ce17c85104f498b3"}]','{"name":"model","email":"ada@example.org","contributors":"","description":"","declaration":"","anonymity":null}','refused','[{"code":"unknown_id","message":"answers.json: q99: is no question\n  fix: drop it"}]','[]',0,1893499202000000,NULL,NULL,'',3);
INSERT INTO "submissions" VALUES('801f3acb160e85565eac','2e2aaa267d8178d403f3',NULL,'open','5fc1e00e39181d5a57782a71245fb9629a97aeaa855ebd1e0a4cfafbcf01f680','[{"name":"answers.json","size":1135,"sha256":"0ab17630bc0208986ee184b2c2122708e57ff4bee05d795bf9419ac922e59e56"}]','{"name":"model","email":"ada@example.org","contributors":"","description":"","declaration":"","anonymity":null}','queued','[]','[]',0,1893499203000000,NULL,NULL,'',1);
CREATE INDEX ix_credentials_account_id ON credentials (account_id);
CREATE UNIQUE INDEX submissions_by_key ON submissions (account_id, idempotency_key);
CREATE INDEX submissions_by_board ON submissions (board, published_at);
CREATE INDEX ledger_by_account ON ledger (account_id, kind, pool, charged_at);
COMMIT;
